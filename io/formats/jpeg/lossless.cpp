#include "io/formats/jpeg/codec.hpp"
#include "io/formats/jpeg/jpeg.hpp"
#include "io/formats/jpeg/trailer.hpp"
#include "io/formats/jpeg/transcode.hpp"

namespace grayhound::io::jpeg {
namespace {

void require_full_luma(const jpeg_decompress_struct& header) {
  const jpeg_component_info& luma = header.comp_info[0];
  const bool has_luma =
      header.jpeg_color_space == JCS_YCbCr || header.jpeg_color_space == JCS_GRAYSCALE;
  if (!has_luma || luma.h_samp_factor != header.max_h_samp_factor ||
      luma.v_samp_factor != header.max_v_samp_factor) {
    throw FileError("this JPEG has no full-size luma plane to keep; leave out --lossless");
  }
}

}  // namespace

ImageInfo drop_chroma(Bytes file, Output& output, const Metadata& metadata,
                      const ReadOptions& options,
                      const std::function<void(std::uint64_t)>& reserve) {
  std::optional<Decompressor> decoder(file);
  require_full_luma(*decoder->get());
  if (decoder->get()->progressive_mode == FALSE) {
    reserve(3 * file.size());
    if (const auto scan = transcode_luma(file)) {
      ImageInfo gray{{}, scan->source.width, scan->source.height};
      gray.metadata = metadata;
      write_encoded(output, gray, scan->tables, scan->data);
      return scan->source;
    }
  }

  ImageInfo info = decoder->info();
  reserve(file.size() + decoder->coefficient_bytes());
  jvirt_barray_ptr* coefficients = nullptr;
  const auto read = [&](j_decompress_ptr state) { coefficients = jpeg_read_coefficients(state); };
  std::optional<std::uint64_t> end;
  try {
    decoder->run(read);
  } catch (const FileError&) {
    // libjpeg reads on to the end marker, and takes other data in its place for damage.
    end = decoder->end_without_marker();
    if (!end) throw;
    decoder.emplace(file.first(*end)).run(read);
  }

  const auto encoder = std::make_unique<Compressor>(output, metadata);
  encoder->run([&](j_compress_ptr state) {
    jpeg_copy_critical_parameters(decoder->get(), state);
    const int table = state->comp_info[0].quant_tbl_no;
    jpeg_set_colorspace(state, JCS_GRAYSCALE);
    state->comp_info[0].quant_tbl_no = table;
    state->optimize_coding = TRUE;
    jpeg_write_coefficients(state, coefficients);
    jpeg_finish_compress(state);
  });
  decoder->finish(info, options.in_place);
  if (end) read_trailer(file, *end, info);
  return info;
}

}  // namespace grayhound::io::jpeg
