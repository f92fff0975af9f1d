#include <libde265/de265.h>

#include <climits>
#include <string>

#include "core/handle.hpp"
#include "io/modules/photo_interface.hpp"

// Decodes one HEVC picture, given as a byte stream with its parameter sets.
namespace grayhound::io::module {
namespace {

bool fail_with(const PhotoHost* host, de265_error error) {
  return fail(host, (std::string("damaged HEIC: ") + de265_get_error_text(error)).c_str());
}

/// The stream has a size of its own, which the container's header does not bind.
int allocate_within_limit(de265_decoder_context* decoder, de265_image_spec* spec,
                          de265_image* image, void* context) {
  const auto* const host = static_cast<const PhotoHost*>(context);
  if (static_cast<std::uint64_t>(spec->width) * spec->height > host->max_pixels) {
    fail(host, "its pixel data has another size than its header gives");
    return 0;
  }
  return de265_get_default_image_allocation_functions()->get_buffer(decoder, spec, image, nullptr);
}

/// The decoder hides damage in the picture, and tells of it only by a warning.
de265_error concealed_damage(de265_decoder_context* decoder) {
  for (;;) {
    const de265_error warning = de265_get_warning(decoder);
    // Only decoding on several threads uses the entry points.
    if (warning != DE265_WARNING_INCORRECT_ENTRY_POINT_OFFSET) return warning;
  }
}

Plane plane_of(const de265_image* image, int channel) {
  int row_bytes = 0;
  const std::uint8_t* const data = de265_get_image_plane(image, channel, &row_bytes);
  return {data, static_cast<std::size_t>(row_bytes)};
}

bool hand_over(const de265_image* image, const PhotoHost* host) {
  const de265_chroma chroma = de265_get_chroma_format(image);
  Frame frame{.width = static_cast<std::uint32_t>(de265_get_image_width(image, 0)),
              .height = static_cast<std::uint32_t>(de265_get_image_height(image, 0)),
              .bits = de265_get_bits_per_pixel(image, 0),
              .chroma_shift_x = chroma == de265_chroma_444 ? 0 : 1,
              .chroma_shift_y = chroma == de265_chroma_420 ? 1 : 0,
              .y = plane_of(image, 0),
              .cicp = {de265_get_image_colour_primaries(image),
                       de265_get_image_transfer_characteristics(image),
                       de265_get_image_matrix_coefficients(image),
                       de265_get_image_full_range_flag(image) != 0}};
  if (chroma != de265_chroma_mono) {
    if (de265_get_bits_per_pixel(image, 1) != frame.bits)
      return fail(host, "a HEIC whose luma and chroma differ in depth is not supported");
    frame.cb = plane_of(image, 1);
    frame.cr = plane_of(image, 2);
  }
  return host->take_frame(host->host.context, &frame);
}

bool decode(Block stream, const PhotoHost* host) {
  // The library builds its tables again whenever it has had no user, so this user never leaves.
  static const de265_error started = de265_init();
  if (started != DE265_OK) return fail_with(host, started);
  const Handle<de265_decoder_context*, de265_free_decoder> decoder(de265_new_decoder());
  if (!decoder || stream.size > INT_MAX) return fail(host, "out of memory");
  de265_image_allocation allocation = *de265_get_default_image_allocation_functions();
  allocation.get_buffer = allocate_within_limit;
  de265_set_image_allocation_functions(decoder.get(), &allocation, const_cast<PhotoHost*>(host));
  de265_error error =
      de265_push_data(decoder.get(), stream.data, static_cast<int>(stream.size), 0, nullptr);
  if (error == DE265_OK) error = de265_flush_data(decoder.get());
  for (int more = 1; error == DE265_OK && more != 0;) {
    error = de265_decode(decoder.get(), &more);
    if (error == DE265_OK) error = concealed_damage(decoder.get());
    const de265_image* const image = de265_peek_next_picture(decoder.get());
    if (error == DE265_OK && image != nullptr) return hand_over(image, host);
  }
  return error != DE265_OK ? fail_with(host, error) : fail(host, "damaged HEIC: it has no picture");
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const PhotoCodec GRAYHOUND_MODULE_PHOTO_CODEC{
    nullptr, decode, nullptr};

}  // namespace grayhound::io::module
