#include "io/formats/webp/bitstream_check.hpp"

#include <webp/decode.h>

#include <string>

#include "core/handle.hpp"

// Zeros are valid codes, and the encoder writes long runs of them for flat areas. But it writes no
// more than the picture needs, while zeros in place of real data end the picture early. So a
// stream with a run of zeros is whole only if it no longer decodes without its last bytes.
namespace grayhound::io::webp {
namespace {

constexpr std::size_t kSuspectZeros = 24;
// An encoder's last bytes flush its state, and the decoder may do without them.
constexpr std::size_t kSlackBytes = 8;

bool decodes(Bytes bitstream, std::size_t size) {
  const Handle<std::uint8_t*, WebPFree> pixels(
      WebPDecodeRGB(bitstream.data(), std::min(size, bitstream.size()), nullptr, nullptr));
  return pixels != nullptr;
}

}  // namespace

void require_whole(Bytes bitstream) {
  const std::string_view text = as_text(bitstream);
  if (text.find(std::string(kSuspectZeros, '\0')) == std::string_view::npos ||
      !decodes(bitstream, bitstream.size() - kSlackBytes))
    return;
  // The zeros may only be padding after a whole stream.
  const std::size_t end = text.find_last_not_of('\0') + 1;
  if (end + kSlackBytes < text.size() && end > kSlackBytes &&
      decodes(bitstream, end + kSlackBytes / 2) && !decodes(bitstream, end - kSlackBytes))
    return;
  throw FileError("damaged WebP: zeros stand in place of a part of its pixel data");
}

void require_whole_alpha(Bytes alpha, Bytes bitstream) {
  constexpr unsigned kMethodBits = 3, kLosslessSignature = 0x2f, kSideBits = 14;
  int width = 0, height = 0;
  if (alpha.empty() || (alpha[0] & kMethodBits) == 0 ||
      WebPGetInfo(bitstream.data(), bitstream.size(), &width, &height) == 0)
    return;
  // After its first byte, compressed alpha is a lossless picture that lacks only its header.
  ByteVector picture{kLosslessSignature};
  append_number(picture, (width - 1U) | (height - 1U) << kSideBits, 4, Endian::little);
  append(picture, alpha.subspan(1));
  require_whole(picture);
}

}  // namespace grayhound::io::webp
