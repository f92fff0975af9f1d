#include "io/formats/jpeg/source_manager.hpp"

#include <jerror.h>

#include <array>

namespace grayhound::io::jpeg {

SourceManager::SourceManager(const FileView& file, LongJump& jump)
    : jpeg_source_mgr{}, file_(file), jump_(jump) {
  init_source = term_source = [](j_decompress_ptr) {};
  fill_input_buffer = [](j_decompress_ptr state) -> boolean {
    static_cast<SourceManager*>(state->src)->fill(state);
    return TRUE;
  };
  skip_input_data = [](j_decompress_ptr state, long bytes) {
    if (bytes > 0) static_cast<SourceManager*>(state->src)->skip(state, bytes);
  };
  resync_to_restart = jpeg_resync_to_restart;
}

void SourceManager::fill(j_decompress_ptr state) {
  constexpr std::uint64_t kPartBytes = std::uint64_t{1} << 20U;
  static constexpr std::array<JOCTET, 2> kEndMarker{0xff, JPEG_EOI};
  Bytes part = kEndMarker;
  if (end_ == file_.size()) {
    WARNMS(state, JWRN_JPEG_EOF);
  } else {
    jump_.shield(
        [&] { part = file_.look(end_, std::min(file_.size() - end_, kPartBytes), room_); });
    // If a part ended inside a marker, position() would be past the stray bytes before that marker
    // when libjpeg warns of them.
    const std::size_t last = as_text(part).find_last_not_of('\xff');
    if (end_ + part.size() < file_.size() && last != std::string_view::npos)
      part = part.first(last + 1);
    end_ += part.size();
  }
  next_input_byte = part.data();
  bytes_in_buffer = part.size();
}

void SourceManager::skip(j_decompress_ptr state, std::size_t bytes) {
  while (bytes > bytes_in_buffer) {
    bytes -= bytes_in_buffer;
    fill(state);
  }
  next_input_byte += bytes;
  bytes_in_buffer -= bytes;
}

}  // namespace grayhound::io::jpeg
