#include "io/formats/jpeg/codec.hpp"

#include <fmt/core.h>
#include <jerror.h>

#include <utility>

#include "io/formats/jpeg/huffman_walk.hpp"
#include "io/formats/jpeg/jpeg.hpp"
#include "io/formats/jpeg/segments.hpp"
#include "io/formats/jpeg/trailer.hpp"
#include "io/trailer.hpp"

namespace grayhound::io::jpeg {
namespace {

// Each scan of a progressive file costs a pass over the image, however few bytes it has.
constexpr int kMostScans = 1000;

// A Huffman decoder reads up to 8 bytes ahead. Many more zeros were taken for pixels.
//
// Catching unfinished downloads in this way also refuses two rare kinds of complete file. One has
// zero padding and no end marker. The other has optimised tables that code a plain last area as
// zeros, and also has zero padding or no end marker.
constexpr std::size_t kMostZerosRead = 16;

/// Where the run of zero bytes that ends at `end` begins.
std::uint64_t start_of_zeros(const FileView& file, std::uint64_t end) {
  constexpr std::uint64_t kStep = 4096;
  for (ByteVector room; end > 0;) {
    const std::uint64_t size = std::min(end, kStep);
    end -= size;
    const std::size_t last = as_text(file.look(end, size, room)).find_last_not_of('\0');
    if (last != std::string_view::npos) return end + last + 1;
  }
  return 0;
}

/// The zero bytes just before `end`, without one that is stuffed after 0xff.
std::uint64_t zeros_before(const FileView& file, std::uint64_t end) {
  const std::uint64_t start = start_of_zeros(file, end);
  const bool stuffed = start > 0 && start < end && file.has_at(start - 1, "\xff");
  return end - start - (stuffed ? 1 : 0);
}

bool has_only_zeros_from(const FileView& file, std::uint64_t offset) {
  return start_of_zeros(file, file.size()) <= offset;
}

template <class Owner, class State>
Owner& owner_of(State* state) {
  return *static_cast<Owner*>(state->client_data);
}

[[noreturn]] void throw_missing_pixels() {
  throw FileError("the JPEG's pixel data is truncated or has a piece missing");
}

std::string message_of(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> text{};
  state->err->format_message(state, text.data());
  return text.data();
}

}  // namespace

// Once this has run, the destructor does too, should the header be refused.
Decompressor::Decompressor(FileView file, std::nullptr_t) : file_(std::move(file)) {
  state_.err = jpeg_std_error(&errors_);
  state_.client_data = this;
  errors_.error_exit = [](j_common_ptr state) {
    auto& self = owner_of<Decompressor>(state);
    self.jump_.shield([&] { self.throw_message(); });
  };
  errors_.emit_message = [](j_common_ptr state, int level) {
    auto& self = owner_of<Decompressor>(state);
    self.jump_.shield([&] { self.on_message(level); });
  };
}

Decompressor::Decompressor(const FileView& file) : Decompressor(file, nullptr) {
  run([&](j_decompress_ptr state) {
    jpeg_create_decompress(state);
    state->src = &source_;
    jpeg_read_header(state, TRUE);
  });
  padding_checked_ = position();
  progress_.progress_monitor = [](j_common_ptr state) {
    auto& self = owner_of<Decompressor>(state);
    self.jump_.shield([&] { self.supply_end_marker(); });
  };
  if (state_.progressive_mode != FALSE && state_.arith_code == FALSE) state_.progress = &progress_;
  if (state_.data_precision != 8) {
    throw FileError(fmt::format("{}-bit JPEG is not supported", state_.data_precision));
  }
}

void Decompressor::throw_message() {
  const int detail = errors_.msg_parm.i[0];
  switch (errors_.msg_code) {
    case JERR_BAD_PRECISION: throw FileError(fmt::format("{}-bit JPEG is not supported", detail));
    case JERR_SOF_UNSUPPORTED:
      throw FileError(detail % 4 == 3 ? "lossless JPEG is not supported"
                                      : "hierarchical JPEG is not supported");
    case JERR_OUT_OF_MEMORY: throw std::bad_alloc();
    case JWRN_JPEG_EOF: throw_truncated();
    case JWRN_HIT_MARKER: throw_missing_pixels();
    default:
      throw FileError("damaged JPEG: " + message_of(reinterpret_cast<j_common_ptr>(&state_)));
  }
}

void Decompressor::on_message(int level) {
  const int code = errors_.msg_code;
  if (level >= 0) {
    if (code == JTRC_SOS_PARAMS) in_scan_ = true;
    if (code == JTRC_DHT || code == JTRC_DQT || code == JTRC_DRI || code == JTRC_MISC_MARKER)
      in_scan_ = false;
    if ((code == JTRC_MISC_MARKER || code == JTRC_APP0 || code == JTRC_APP14) &&
        state_.input_scan_number > 0)
      has_late_segment_ = true;
    // The scans are counted as the second begins, so that a file of one scan is never searched.
    const bool counts = code == JTRC_SOS && state_.input_scan_number == 1;
    if ((counts && count_scans(file_) > kMostScans) || state_.input_scan_number > kMostScans) {
      throw FileError(fmt::format("the JPEG is past the limit of {} scans", kMostScans));
    }
    return;
  }
  flawless_ = false;
  if (code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL) return;
  if (code == JWRN_JPEG_EOF) ran_out_ = true;
  if (code == JWRN_JPEG_EOF && lacks_only_end_marker()) return;
  if (code == JWRN_EXTRANEOUS_DATA) {
    // These bytes stand where the remaining scans should.
    if (errors_.msg_parm.i[1] == JPEG_EOI && state_.coef_bits != nullptr && !is_fully_refined())
      throw_missing_pixels();
    const std::size_t stray = errors_.msg_parm.i[0];
    if (!in_scan_ && state_.input_scan_number > 0 && zeros_before(file_, position()) < stray)
      has_late_segment_ = true;
    if (!in_scan_ || is_padding(stray)) return;
    // Any other marker after the only scan lies in a trailer, which stands in place of the end
    // marker. So do the bytes before the end marker that libjpeg makes up at the end of the file.
    if (state_.arith_code == FALSE && !ran_out_ &&
        (has_several_scans() || may_end_scan(errors_.msg_parm.i[1]))) {
      has_spare_bytes_ = true;
      return;
    }
  }
  throw_message();
}

/// Whether a progressive file has begun the scan that brings its last bits.
bool Decompressor::is_fully_refined() const {
  return std::all_of(
      state_.coef_bits, state_.coef_bits + state_.num_components,
      [](const auto& unknown_bits) { return std::ranges::count(unknown_bits, 0) == DCTSIZE2; });
}

/// If pixels are missing too, the Huffman decoder will say so next, unless zeros stand in for them.
bool Decompressor::lacks_only_end_marker() const {
  if (!in_scan_ || state_.arith_code != FALSE || zeros_before(file_, file_.size()) > kMostZerosRead)
    return false;
  return state_.coef_bits != nullptr ? is_fully_refined() : !has_several_scans();
}

/// Cameras pad their scans with zeros. Other bytes may mean that the decoder lost its way.
bool Decompressor::is_padding(std::size_t stray) {
  const std::uint64_t end = position();
  std::uint64_t zeros = zeros_before(file_, end);
  // Zeros are valid codes too, and fill what a download or a failed disk has left out.
  if (zeros > stray + kMostZerosRead) throw_missing_pixels();
  // libjpeg reports a few bytes before each restart marker only later, all together.
  for (std::uint64_t at = padding_checked_; at + 1 < end && zeros < stray; ++at) {
    if (padding_window_[at] == 0xff && padding_window_[at + 1] / 8 == JPEG_RST0 / 8)
      zeros += zeros_before(file_, at);
  }
  padding_checked_ = end + 2;
  return zeros >= stray;
}

/// libjpeg calls this before each step through a progressive file. Where other data follows the
/// last scan in place of the end marker, it keeps libjpeg from taking that for segments.
void Decompressor::supply_end_marker() {
  if (state_.input_iMCU_row < state_.total_iMCU_rows || jpeg_input_complete(&state_) != FALSE ||
      !is_fully_refined()) {
    return;
  }
  const std::uint64_t at = position();
  const int marker = state_.unread_marker != 0 ? state_.unread_marker : first_marker(file_, at);
  const bool is_next = state_.unread_marker != 0 || file_.has_at(at, "\xff");
  const bool is_segment = marker >= kApp0 || marker == kDht || (marker >= kSos && marker <= kDri);
  if (may_end_scan(marker) || (is_next && is_segment) || has_only_zeros_from(file_, at) ||
      zeros_before(file_, at) > kMostZerosRead) {
    return;
  }
  state_.unread_marker = JPEG_EOI;
  end_is_supplied_ = true;
}

/// More codes and then a scan's own marker are what a decoder leaves that has lost its way.
bool Decompressor::may_end_scan(int marker) const {
  return marker == JPEG_EOI || (state_.restart_interval != 0 && marker / 8 == JPEG_RST0 / 8);
}

std::optional<std::uint64_t> Decompressor::end_without_marker() const {
  const auto end = end_of_whole_scan(file_);
  if (!end || zeros_before(file_, *end) > 1 || has_only_zeros_from(file_, *end))
    return std::nullopt;
  return may_end_scan(first_marker(file_, *end)) ? std::nullopt : end;
}

void Decompressor::judge_spare_bytes(std::uint64_t end, ImageInfo& info) const {
  const SpareBytes found = find_spare_bytes(file_, end);
  if (has_spare_bytes_ && found > SpareBytes::junk)
    throw FileError("damaged JPEG: its pixel data has a piece missing, changed or added");
  if (has_spare_bytes_ || found == SpareBytes::junk || found == SpareBytes::codes)
    info.lose(Loss::flaw, "the spare bytes before one of its markers are left out");
}

void Decompressor::finish(ImageInfo& info, bool finds_every_spare_byte) {
  // libjpeg has no word for a component that no scan brought. Only such a one lacks its table.
  for (const jpeg_component_info& component : std::span(state_.comp_info, state_.num_components)) {
    if (has_several_scans() && component.quant_table == nullptr) throw_missing_pixels();
  }
  std::optional<std::uint64_t> end;
  try {
    run(jpeg_finish_decompress);
    end = ran_out_ ? end_without_marker().value_or(file_.size()) : position();
    if (has_late_segment_ && end >= position())
      info.lose(Loss::metadata, "a segment or stray data after its first scan is left out");
  } catch (const FileError&) {
    end = end_without_marker();
    if (!end) throw;
  }
  if (has_spare_bytes_ || (finds_every_spare_byte && !end_is_supplied_))
    judge_spare_bytes(*end, info);
  // libjpeg has read ahead, so the first bytes of such a trailer cannot be told from the scan's.
  if (end_is_supplied_) return info.lose(Loss::content, std::string(kTrailerLoss));
  read_trailer(file_, *end, info);
}

bool Decompressor::has_several_scans() const {
  return state_.progressive_mode != FALSE || state_.comps_in_scan < state_.num_components;
}

std::uint64_t Decompressor::coefficient_bytes() const {
  std::uint64_t blocks = 0;
  for (const jpeg_component_info& component : std::span(state_.comp_info, state_.num_components)) {
    blocks += std::uint64_t{component.width_in_blocks} * component.height_in_blocks;
  }
  return blocks * sizeof(JBLOCK);
}

Quality Decompressor::quality() const {
  Quality quality{.kind = Quality::lossy};
  const int number = state_.comp_info[0].quant_tbl_no;
  if (number < NUM_QUANT_TBLS && state_.quant_tbl_ptrs[number] != nullptr) {
    const auto& steps = state_.quant_tbl_ptrs[number]->quantval;
    quality.luma_table.assign(std::begin(steps), std::end(steps));
  }
  return quality;
}

ImageInfo Decompressor::info() {
  if (state_.jpeg_color_space == JCS_UNKNOWN) {
    throw FileError(fmt::format("a JPEG of {} components has no colours", state_.num_components));
  }
  ImageInfo info;
  info.width = state_.image_width;
  info.height = state_.image_height;
  info.channels = state_.num_components == 1 ? 1 : 3;
  info.held_bytes = file_.held_bytes() + (has_several_scans() ? coefficient_bytes() : 0);
  if (state_.saw_JFIF_marker != FALSE && (state_.density_unit == 1 || state_.density_unit == 2)) {
    const double per_inch = state_.density_unit == 1 ? 1 : 2.54;
    info.metadata.set_dpi(state_.X_density * per_inch, state_.Y_density * per_inch);
  }
  if (state_.saw_JFIF_marker != FALSE && state_.density_unit == 0)
    info.metadata.set_aspect(state_.X_density, state_.Y_density);
  if (state_.num_components == 4) info.stored_channels = 4;
  info.quality = quality();
  read_segments(file_, info);
  return info;
}

void set_gray_defaults(j_compress_ptr state, const WriteOptions& options, const Quality& kept) {
  state->input_components = 1;
  state->in_color_space = JCS_GRAYSCALE;
  jpeg_set_defaults(state);
  jpeg_set_quality(state, options.quality.value_or(kDefaultQuality), TRUE);
  if (kept.luma_table.empty()) return;
  // A step of 2048 makes every coefficient zero, and libjpeg's divisors overflow at 8192.
  constexpr unsigned kLargestStep = 8191;
  std::array<unsigned, DCTSIZE2> table{};
  for (std::size_t i = 0; i < table.size(); ++i)
    table[i] = std::min(kept.luma_table.at(i), kLargestStep);
  jpeg_add_quant_table(state, 0, table.data(), 100, FALSE);
}

Compressor::Compressor(std::nullptr_t) {
  state_.err = jpeg_std_error(&errors_);
  state_.client_data = this;
  errors_.error_exit = [](j_common_ptr state) {
    owner_of<Compressor>(state).jump_.shield(
        [&] { throw FileError("cannot encode JPEG: " + message_of(state)); });
  };
  // It has only remarks, which it would print.
  errors_.emit_message = [](j_common_ptr, int) {};
  destination_.init_destination = [](j_compress_ptr state) {
    owner_of<Compressor>(state).drain(0);
  };
  destination_.empty_output_buffer = [](j_compress_ptr state) -> boolean {
    auto& self = owner_of<Compressor>(state);
    self.drain(self.buffer_.size());
    return TRUE;
  };
  destination_.term_destination = [](j_compress_ptr state) {
    auto& self = owner_of<Compressor>(state);
    self.drain(self.buffer_.size() - self.destination_.free_in_buffer);
  };
}

Compressor::Compressor() : Compressor(nullptr) {
  run([](j_compress_ptr state) { jpeg_create_compress(state); });
}

Compressor::Compressor(Output& output, const Metadata& metadata) : Compressor() {
  output_ = &output;
  output.write(make_header(metadata));
  state_.dest = &destination_;
}

void Compressor::drain(std::size_t size) {
  if (size > 0) {
    jump_.shield([&] {
      const Bytes bytes(buffer_.data(), size);
      output_->write(std::exchange(at_start_, false) ? without_header(bytes) : bytes);
    });
  }
  destination_.next_output_byte = buffer_.data();
  destination_.free_in_buffer = buffer_.size();
}

}  // namespace grayhound::io::jpeg
