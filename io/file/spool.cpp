#include "io/file/spool.hpp"

#include "core/portable.hpp"
#include "io/file/output.hpp"

namespace grayhound::io {
namespace {

constexpr std::size_t kSpoolPieceBytes = std::size_t{1} << 20U;

void using_temporary_file(const auto& action) try { action(); } catch (const OutputError&) {
  throw;
} catch (const FileError& error) {
  throw OutputError(temporary_folder(), std::string("cannot keep results in a temporary file: ") +
                                            error.what() + "; TMPDIR names another folder");
}

}  // namespace

void Spool::append(std::string_view bytes) {
  held_ += bytes;
  if (held_.size() <= (file_ ? kSpoolPieceBytes : most_held_)) return;
  using_temporary_file([&] {
    if (!file_) {
      Descriptor file = open_temporary_file();
      if (!file) throw_errno();
      file_ = std::make_shared<Descriptor>(std::move(file));
    }
    write_fully(file_->get(), held_.data(), held_.size(), filed_);
  });
  filed_ += std::exchange(held_, {}).size();
}

void Spool::read(const std::function<void(std::string_view)>& take, std::size_t unit) const {
  const std::size_t most = divide_up(kSpoolPieceBytes, unit) * unit;
  std::string piece;
  for (std::uint64_t done = 0; done < size(); done += most) {
    if (done >= filed_) {
      take(std::string_view(held_).substr(done - filed_, most));
      continue;
    }
    piece.resize(std::min<std::uint64_t>(most, filed_ - done));
    using_temporary_file([&] {
      if (file_->read(piece.data(), piece.size(), piece.size(), done) != piece.size())
        throw_truncated();
    });
    take(piece.append(held_, 0, most - piece.size()));
  }
}

}  // namespace grayhound::io
