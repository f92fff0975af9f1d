#include "io/formats/jpeg/codec.hpp"

#include <fmt/core.h>
#include <jerror.h>

#include <utility>

#include "io/formats/jpeg/segments.hpp"

namespace grayhound::io::jpeg {
namespace {

// Each scan of a progressive file costs a pass over the image, however few bytes it has.
constexpr int kMostScans = 1000;

// A Huffman decoder reads up to 8 bytes ahead. Many more zeros were taken for pixels.
constexpr std::size_t kMostZerosRead = 16;

/// The zero bytes at the end, without one that is stuffed after 0xff.
std::size_t trailing_zeros(Bytes bytes) {
  const std::size_t last = as_text(bytes).find_last_not_of('\0');
  const std::size_t zeros = bytes.size() - (last + 1);
  return zeros > 0 && zeros < bytes.size() && bytes[last] == 0xff ? zeros - 1 : zeros;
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
Decompressor::Decompressor(std::nullptr_t) {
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

Decompressor::Decompressor(Bytes file) : Decompressor(nullptr) {
  file_ = file;
  run([&](j_decompress_ptr state) {
    jpeg_create_decompress(state);
    jpeg_mem_src(state, file.data(), file.size());
    for (const int marker : {JPEG_APP0, JPEG_APP0 + 1, JPEG_APP0 + 2, JPEG_APP0 + 13, JPEG_COM}) {
      jpeg_save_markers(state, marker, 0xffff);
    }
    jpeg_read_header(state, TRUE);
  });
  padding_checked_ = bytes_read().size();
  if (state_.data_precision != 8) {
    throw FileError(fmt::format("{}-bit JPEG is not supported", state_.data_precision));
  }
}

Bytes Decompressor::bytes_read() const {
  return file_.first(file_.size() - std::min(file_.size(), state_.src->bytes_in_buffer));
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
    if (state_.input_scan_number > kMostScans) {
      throw FileError(fmt::format("the JPEG is past the limit of {} scans", kMostScans));
    }
    return;
  }
  flawless_ = false;
  if (code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL) return;
  if (code == JWRN_JPEG_EOF && lacks_only_end_marker()) return;
  if (code == JWRN_EXTRANEOUS_DATA) {
    // These bytes stand where the remaining scans should.
    if (errors_.msg_parm.i[1] == JPEG_EOI && state_.coef_bits != nullptr && !is_fully_refined())
      throw_missing_pixels();
    if (!in_scan_ || is_padding(errors_.msg_parm.i[0])) return;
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
  if (!in_scan_ || state_.arith_code != FALSE || trailing_zeros(file_) > kMostZerosRead)
    return false;
  return state_.coef_bits != nullptr ? is_fully_refined() : !has_several_scans();
}

/// Cameras pad their scans with zeros. Other bytes mean that the decoder lost its way.
bool Decompressor::is_padding(std::size_t stray) {
  const Bytes before = bytes_read();
  std::size_t zeros = trailing_zeros(before);
  // Zeros are valid codes too, and fill what a download or a failed disk has left out.
  if (zeros > stray + kMostZerosRead) throw_missing_pixels();
  // libjpeg reports a few bytes before each restart marker only later, all together.
  for (; padding_checked_ + 1 < before.size() && zeros < stray; ++padding_checked_) {
    if (before[padding_checked_] == 0xff && before[padding_checked_ + 1] / 8 == JPEG_RST0 / 8)
      zeros += trailing_zeros(before.first(padding_checked_));
  }
  padding_checked_ = before.size() + 2;
  return zeros >= stray;
}

bool Decompressor::announces_pictures() const {
  for (auto* saved = state_.marker_list; saved != nullptr; saved = saved->next) {
    if (has_at({saved->data, saved->data_length}, 0, "MPF")) return true;
  }
  return false;
}

bool Decompressor::finish() {
  // libjpeg has no word for a component that no scan brought. Only such a one lacks its table.
  for (const jpeg_component_info& component : std::span(state_.comp_info, state_.num_components)) {
    if (has_several_scans() && component.quant_table == nullptr) throw_missing_pixels();
  }
  const bool announced = announces_pictures();
  run(jpeg_finish_decompress);
  return !announced &&
         has_at({state_.src->next_input_byte, state_.src->bytes_in_buffer}, 0, kStart);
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

ImageInfo Decompressor::info() {
  if (state_.jpeg_color_space == JCS_UNKNOWN) {
    throw FileError(fmt::format("a JPEG of {} components has no colours", state_.num_components));
  }
  ImageInfo info;
  info.width = state_.image_width;
  info.height = state_.image_height;
  info.channels = state_.num_components == 1 ? 1 : 3;
  info.held_bytes = file_.size() + (has_several_scans() ? coefficient_bytes() : 0);
  if (state_.saw_JFIF_marker != FALSE && (state_.density_unit == 1 || state_.density_unit == 2)) {
    const double per_inch = state_.density_unit == 1 ? 1 : 2.54;
    info.metadata.set_dpi(state_.X_density * per_inch, state_.Y_density * per_inch);
  }
  std::vector<Segment> segments;
  for (auto* saved = state_.marker_list; saved != nullptr; saved = saved->next) {
    segments.push_back({saved->marker, {saved->data, saved->data_length}});
  }
  read_segments(segments, info.metadata);
  info.pages = count_pictures(segments);
  return info;
}

void set_gray_defaults(j_compress_ptr state, int quality) {
  state->input_components = 1;
  state->in_color_space = JCS_GRAYSCALE;
  jpeg_set_defaults(state);
  jpeg_set_quality(state, quality, TRUE);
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
