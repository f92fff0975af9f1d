#include "io/formats/jpeg/codec.hpp"

#include <fmt/core.h>
#include <jerror.h>

#include <utility>

#include "io/formats/jpeg/segments.hpp"

namespace grayhound::io::jpeg {
namespace {

// Each scan of a progressive file costs a pass over the image, however few bytes it has.
constexpr int kMostScans = 1000;

template <class Owner, class State>
Owner& owner_of(State* state) {
  return *static_cast<Owner*>(state->client_data);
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
    case JWRN_HIT_MARKER:
      throw FileError("the JPEG's pixel data is truncated or has a piece missing");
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
  // Only the end marker may be missing: if pixels are, the Huffman decoder will say so next.
  if (code == JWRN_JPEG_EOF && in_scan_ && !has_several_scans() && state_.arith_code == FALSE)
    return;
  if (code == JWRN_EXTRANEOUS_DATA) {
    if (!in_scan_) return;
    // Cameras pad their scans with zeros. Other bytes mean that the decoder lost its way.
    const auto stray = static_cast<std::size_t>(errors_.msg_parm.i[0]);
    const Bytes before =
        file_.first(file_.size() - std::min(file_.size(), state_.src->bytes_in_buffer));
    const Bytes padding = before.last(std::min(stray, before.size()));
    if (std::ranges::all_of(padding, [](std::uint8_t byte) { return byte == 0; })) return;
  }
  throw_message();
}

bool Decompressor::finish() {
  bool announced = false;
  for (auto* saved = state_.marker_list; saved != nullptr; saved = saved->next) {
    announced = announced || has_at({saved->data, saved->data_length}, 0, "MPF");
  }
  run(jpeg_finish_decompress);
  return !announced &&
         has_at({state_.src->next_input_byte, state_.src->bytes_in_buffer}, 0, "\xff\xd8\xff");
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

Compressor::Compressor(Output& output) : output_(output) {
  state_.err = jpeg_std_error(&errors_);
  state_.client_data = this;
  errors_.error_exit = [](j_common_ptr state) {
    owner_of<Compressor>(state).jump_.shield(
        [&] { throw FileError("cannot encode JPEG: " + message_of(state)); });
  };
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

Compressor::Compressor(Output& output, const Metadata& metadata) : Compressor(output) {
  output.write(make_header(metadata));
  run([](j_compress_ptr state) { jpeg_create_compress(state); });
  state_.dest = &destination_;
}

void Compressor::drain(std::size_t size) {
  if (size > 0) {
    jump_.shield([&] {
      const Bytes bytes(buffer_.data(), size);
      output_.write(std::exchange(at_start_, false) ? without_header(bytes) : bytes);
    });
  }
  destination_.next_output_byte = buffer_.data();
  destination_.free_in_buffer = buffer_.size();
}

}  // namespace grayhound::io::jpeg
