#include "io/file/file_view.hpp"

namespace grayhound::io {

FileView::FileView(Input& input) {
  input.make_seekable();
  *this = input.size() > kMostWhole ? of_parts(input) : FileView(input.contents());
}

FileView FileView::of_parts(const Input& input) {
  FileView view(Bytes{});
  view.size_ = input.size().value_or(0);
  view.input_ = &input;
  view.kept_ = std::make_shared<Kept>();
  return view;
}

Bytes FileView::look(std::uint64_t offset, std::uint64_t size, ByteVector& room) const {
  if (offset > size_ || size > size_ - offset) throw_truncated();
  if (input_ == nullptr) return whole_.subspan(offset, size);
  room.resize(size);
  input_->read_at(offset, room.data(), size);
  return room;
}

Bytes FileView::keep(std::uint64_t offset, std::uint64_t size) const {
  if (input_ == nullptr) return slice(whole_, offset, size);
  ByteVector& room = (*kept_)[{offset, size}];
  return room.empty() ? look(offset, size, room) : room;
}

bool FileView::has_at(std::uint64_t offset, std::string_view text) const {
  ByteVector room;
  return offset <= size_ && text.size() <= size_ - offset &&
         as_text(look(offset, text.size(), room)) == text;
}

void FileWindow::move_to(std::uint64_t offset) {
  constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 20U;
  // A read that throws must leave no stale bytes.
  bytes_ = {};
  start_ = offset;
  if (offset < file_.size())
    bytes_ = file_.look(offset, std::min(file_.size() - offset, kMostBytes), room_);
}

}  // namespace grayhound::io
