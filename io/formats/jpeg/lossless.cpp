#include <utility>

#include "io/formats/jpeg/codec.hpp"
#include "io/formats/jpeg/jpeg.hpp"
#include "io/formats/jpeg/transcode.hpp"
#include "io/image/exif.hpp"

namespace grayhound::io::jpeg {

std::uint64_t drop_chroma(Bytes file, Output& output, bool strip,
                          const std::function<void(std::uint64_t)>& reserve) {
  Decompressor decoder(file);
  const jpeg_component_info& luma = decoder->comp_info[0];
  const bool has_luma =
      decoder->jpeg_color_space == JCS_YCbCr || decoder->jpeg_color_space == JCS_GRAYSCALE;
  if (!has_luma || luma.h_samp_factor != decoder->max_h_samp_factor ||
      luma.v_samp_factor != decoder->max_v_samp_factor) {
    throw FileError("this JPEG has no full-size luma plane to keep; leave out --lossless");
  }
  ImageInfo info = decoder.info();
  Metadata& metadata = info.metadata;
  if (strip) {
    const int orientation = std::exchange(metadata, {}).orientation;
    if (orientation != 1) metadata.exif = Exif::of_orientation(orientation);
  }
  if (decoder->progressive_mode == FALSE) {
    reserve(3 * file.size());
    if (const auto scan = transcode_luma(file)) {
      write_encoded(output, info, scan->tables, scan->data);
      return 1;
    }
  }

  reserve(file.size() + decoder.coefficient_bytes());
  jvirt_barray_ptr* coefficients = nullptr;
  decoder.run([&](j_decompress_ptr state) { coefficients = jpeg_read_coefficients(state); });

  const auto encoder = std::make_unique<Compressor>(output, metadata);
  encoder->run([&](j_compress_ptr state) {
    jpeg_copy_critical_parameters(decoder.get(), state);
    const int table = state->comp_info[0].quant_tbl_no;
    jpeg_set_colorspace(state, JCS_GRAYSCALE);
    state->comp_info[0].quant_tbl_no = table;
    state->optimize_coding = TRUE;
    jpeg_write_coefficients(state, coefficients);
    jpeg_finish_compress(state);
  });
  return decoder.finish() ? 2 : info.pages;
}

}  // namespace grayhound::io::jpeg
