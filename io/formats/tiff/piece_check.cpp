#include "io/formats/tiff/piece_check.hpp"

#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <array>
#include <new>

#include "io/formats/tiff/predictor.hpp"

namespace grayhound::io::tiff {
namespace {

constexpr std::size_t kStepBytes = std::size_t{256} << 10U;

[[noreturn]] void throw_damaged() {
  throw FileError("damaged TIFF: its Deflate data does not inflate, or has a bad checksum");
}

}  // namespace

bool PieceCheck::is_deflated() {
  const auto compression = file_.field<std::uint16_t>(TIFFTAG_COMPRESSION);
  return compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE;
}

bool PieceCheck::vouches_for(std::uint32_t index, Bytes decoded, std::size_t row_bytes,
                             std::size_t pixel_bytes) {
  const std::size_t bits = file_.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const bool predicted = file_.field<std::uint16_t>(TIFFTAG_PREDICTOR) == PREDICTOR_HORIZONTAL;
  if (predicted && bits != 8 && bits != 16) return false;
  auto* const stored = memory_.reserve<std::uint8_t>(row_bytes);
  std::uint32_t checksum = 1;
  for (; !decoded.empty(); decoded = decoded.subspan(row_bytes)) {
    subtract_neighbours(decoded.first(row_bytes), predicted ? bits / 8 : 1,
                        predicted ? pixel_bytes : row_bytes, stored);
    if (TIFFIsByteSwapped(file_.get()) != 0 && bits % 8 == 0)
      swap_bytes(stored, bits / 8, row_bytes * 8 / bits);
    checksum = isal_adler32(checksum, stored, row_bytes);
  }
  const std::uint64_t end =
      TIFFGetStrileOffset(file_.get(), index) + TIFFGetStrileByteCount(file_.get(), index);
  std::array<std::uint8_t, 4> trailer{};
  if (end < trailer.size() || end > input_.size()) return false;
  input_.read_at(end - trailer.size(), trailer.data(), trailer.size());
  return checksum == number_at(trailer, 0, trailer.size(), Endian::big);
}

void PieceCheck::require_whole(std::uint32_t x, std::uint32_t y, std::uint16_t plane) {
  const bool deflated = is_deflated();
  if (!deflated && file_.field<std::uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE) return;

  TIFF* const tiff = file_.get();
  const bool tiled = TIFFIsTiled(tiff) != 0;
  const auto height = file_.field<std::uint32_t>(TIFFTAG_IMAGELENGTH);
  const auto rows = std::min(file_.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), height - y);
  std::uint64_t needed = 0, offset = 0, size = 0;
  file_.run([&] {
    const std::uint32_t index =
        tiled ? TIFFComputeTile(tiff, x, y, 0, plane) : TIFFComputeStrip(tiff, y, plane);
    offset = TIFFGetStrileOffset(tiff, index);
    size = TIFFGetStrileByteCount(tiff, index);
    needed = tiled ? TIFFTileSize64(tiff) : TIFFVStripSize64(tiff, rows);
    return needed > 0;
  });
  if (offset > input_.size() || (!deflated && needed > input_.size().value_or(0) - offset))
    throw_truncated();
  if (deflated && size > 0) size = inflate(offset, size, needed + surplus_left_);
  // Some writers leave out the lengths, which uncompressed data does not need.
  if (!deflated && size == 0 && offset != 0) return;
  if (size < needed || offset == 0)
    throw FileError("damaged TIFF: a strip or tile is missing or short");
  if (!deflated || size == needed) return;
  surplus_left_ -= size - needed;
  // libdeflate would leave the last bytes before the surplus unwritten.
  file_.set(TIFFTAG_DEFLATE_SUBCODEC, DEFLATE_SUBCODEC_ZLIB);
}

std::uint64_t PieceCheck::inflate(std::uint64_t offset, std::uint64_t size, std::uint64_t most) {
  auto* const packed = memory_.reserve<std::uint8_t>(2 * kStepBytes + sizeof(inflate_state));
  inflate_state& state = *new (packed + 2 * kStepBytes) inflate_state;
  isal_inflate_init(&state);
  state.crc_flag = ISAL_ZLIB;
  const bool reversed = file_.field<std::uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB;
  std::uint64_t inflated = 0;
  while (state.block_state != ISAL_BLOCK_FINISH) {
    if (state.avail_in == 0 && size > 0) {
      state.next_in = packed;
      state.avail_in = static_cast<std::uint32_t>(std::min(size, kStepBytes));
      input_.read_at(offset, packed, state.avail_in);
      if (reversed) TIFFReverseBits(packed, state.avail_in);
      offset += state.avail_in;
      size -= state.avail_in;
    }
    const bool starved = state.avail_in == 0;
    state.next_out = packed + kStepBytes;
    state.avail_out = kStepBytes;
    if (isal_inflate(&state) != ISAL_DECOMP_OK) throw_damaged();
    inflated += kStepBytes - state.avail_out;
    const bool stuck =
        starved && state.avail_out == kStepBytes && state.block_state != ISAL_BLOCK_FINISH;
    if (stuck || inflated > most) throw_damaged();
  }
  return inflated;
}

}  // namespace grayhound::io::tiff
