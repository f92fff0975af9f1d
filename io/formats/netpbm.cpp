#include "io/formats/netpbm.hpp"

namespace grayhound::io {
namespace {

/// Gives the bytes of a file from an offset on.
class RestOfInput final : public ByteSource {
 public:
  RestOfInput(const Input& input, std::uint64_t start) : input_(input), start_(start) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override {
    return input_.size().value_or(start_) - start_;
  }
  void read_at(std::uint64_t offset, void* to, std::size_t size) const override {
    input_.read_at(start_ + offset, to, size);
  }

 private:
  const Input& input_;
  std::uint64_t start_;
};

class NetpbmPages final : public ImageReader {
 public:
  NetpbmPages(const Input& input, const ReadOptions& options, OpenNetpbm open)
      : input_(input), options_(options), open_(open) {
    while (is_followed(starts_.size() - 1)) starts_.push_back(starts_.back() + image_->end());
    open_page(0);
  }

  void start() override { image_->start(); }
  std::size_t read(std::byte* to, std::size_t pixels) override { return image_->read(to, pixels); }
  void read_at(std::uint64_t first, std::byte* to, std::size_t pixels) const override {
    image_->read_at(first, to, pixels);
  }
  void finish() override {
    image_->finish();
    describe();
  }

  bool next_page() override { return go_to_page(page_ + 1); }
  bool go_to_page(std::uint64_t index) override {
    if (index >= starts_.size()) return false;
    open_page(index);
    return true;
  }

 private:
  /// A damaged image is the last page, and its error comes again when that is reached.
  bool is_followed(std::uint64_t index) try {
    open_page(index);
    return image_->info().pages > 1;
  } catch (const FileError&) {
    return false;
  }

  void open_page(std::uint64_t index) {
    image_.reset();
    page_ = index;
    image_ =
        open_(rest_.emplace(input_.path(), std::make_unique<RestOfInput>(input_, starts_[index])),
              options_);
    describe();
    check_dimensions(info_, info_.streams ? ~std::uint64_t{0} : options_.max_pixels);
  }

  void describe() {
    info_ = image_->info();
    // An image of plain text shows only at its end that another follows.
    info_.pages = std::max<std::uint64_t>(starts_.size(), page_ + info_.pages);
  }

  const Input& input_;
  ReadOptions options_;
  OpenNetpbm open_;
  std::vector<std::uint64_t> starts_{0};
  std::uint64_t page_ = 0;
  std::optional<Input> rest_;
  std::unique_ptr<NetpbmReader> image_;
};

}  // namespace

std::unique_ptr<ImageReader> read_netpbm(Input& input, const ReadOptions& options,
                                         OpenNetpbm open) {
  std::unique_ptr<NetpbmReader> first = open(input, options);
  if (first->info().pages == 1 || input.is_stream()) return first;
  return std::make_unique<NetpbmPages>(input, options, open);
}

}  // namespace grayhound::io
