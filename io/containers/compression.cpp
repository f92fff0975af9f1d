#include "io/containers/compression.hpp"

#include <bzlib.h>
#include <fmt/core.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>

#include <array>

#include "core/handle.hpp"
#include "io/file/path.hpp"

namespace grayhound::io {
namespace {

using namespace std::string_view_literals;
using Room = std::span<std::uint8_t>;

struct Suffix {
  std::string_view extension;
  Compression compression;
  std::string_view inner;
};

constexpr std::array kSuffixes{
    Suffix{"gz", Compression::gzip, ""},        Suffix{"tgz", Compression::gzip, ".tar"},
    Suffix{"zst", Compression::zstd, ""},       Suffix{"zstd", Compression::zstd, ""},
    Suffix{"tzst", Compression::zstd, ".tar"},  Suffix{"xz", Compression::xz, ""},
    Suffix{"txz", Compression::xz, ".tar"},     Suffix{"bz2", Compression::bzip2, ""},
    Suffix{"tbz2", Compression::bzip2, ".tar"}, Suffix{"tbz", Compression::bzip2, ".tar"},
};

const Suffix* suffix_of(const std::string& name) {
  const auto* const found = std::ranges::find(kSuffixes, extension_of(name), &Suffix::extension);
  return found != kSuffixes.end() ? found : nullptr;
}

[[noreturn]] void throw_damaged(std::string_view kind, std::string_view cause = "") {
  throw FileError(
      fmt::format("its {} data is damaged{}{}", kind, cause.empty() ? "" : ": ", cause));
}

/// Decodes one stream.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// Moves both spans past what it has used. Returns whether the stream has ended.
  virtual bool step(Bytes& in, Room& out) = 0;
};

/// For the libraries that follow zlib's interface.
auto step_stream(auto& stream, Bytes& in, Room& out, const auto& decode) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<std::uint8_t*>(in.data()));
  stream.avail_in = in.size();
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = out.size();
  const auto status = decode(&stream);
  // After an error, ISA-L's count may have gone below zero.
  in = in.last(std::min<std::size_t>(stream.avail_in, in.size()));
  out = out.last(stream.avail_out);
  return status;
}

class Inflater final : public Decoder {
 public:
  explicit Inflater(bool gzip) {
    isal_inflate_init(&state_);
    state_.crc_flag = gzip ? ISAL_GZIP : ISAL_DEFLATE;
  }

  bool step(Bytes& in, Room& out) override {
    const int status = step_stream(state_, in, out, isal_inflate);
    if (status != ISAL_DECOMP_OK)
      throw_damaged("deflate", status == ISAL_INCORRECT_CHECKSUM ? "the checksum is wrong" : "");
    return state_.block_state == ISAL_BLOCK_FINISH;
  }

 private:
  inflate_state state_{};
};

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder() {
    // The default refuses what `zstd --long=31` writes.
    if (!context_ ||
        ZSTD_isError(ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 31)) != 0)
      throw std::bad_alloc();
  }

  bool step(Bytes& in, Room& out) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_isError(status) != 0) throw_damaged("zstd", ZSTD_getErrorName(status));
    in = in.subspan(from.pos);
    out = out.subspan(to.pos);
    return status == 0;
  }

 private:
  Handle<ZSTD_DCtx*, ZSTD_freeDCtx> context_{ZSTD_createDCtx()};
};

class XzDecoder final : public Decoder {
 public:
  XzDecoder() {
    if (lzma_stream_decoder(&stream_, UINT64_MAX, 0) != LZMA_OK) throw std::bad_alloc();
  }

  bool step(Bytes& in, Room& out) override {
    const lzma_ret status = step_stream(
        stream_, in, out, [](lzma_stream* stream) { return lzma_code(stream, LZMA_RUN); });
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR)
      throw_damaged("xz");
    return status == LZMA_STREAM_END;
  }

 private:
  lzma_stream stream_{};
  Handle<lzma_stream*, lzma_end> owner_{&stream_};
};

class Bzip2Decoder final : public Decoder {
 public:
  Bzip2Decoder() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }

  bool step(Bytes& in, Room& out) override {
    const int status = step_stream(stream_, in, out, BZ2_bzDecompress);
    if (status == BZ_MEM_ERROR) throw std::bad_alloc();
    if (status != BZ_OK && status != BZ_STREAM_END) throw_damaged("bzip2");
    return status == BZ_STREAM_END;
  }

 private:
  bz_stream stream_{};
  Handle<bz_stream*, BZ2_bzDecompressEnd> owner_{&stream_};
};

class Decompressor final : public ByteSource {
 public:
  Decompressor(Compression compression, Input packed)
      : compression_(compression), packed_(std::move(packed)), decoder_(make_decoder()) {}

  std::size_t read(void* to, std::size_t least, std::size_t most) override {
    // The libraries count in 32 bits.
    constexpr std::size_t kMostAtOnce = std::size_t{1} << 30U;
    std::size_t done = 0;
    while (done < least && (decoder_ || start_next_stream())) {
      const Bytes had = packed_.peek_some();
      const std::size_t wanted = std::min(most - done, kMostAtOnce);
      Room out(static_cast<std::uint8_t*>(to) + done, wanted);
      Bytes in = had;
      if (decoder_->step(in, out)) decoder_.reset();
      if (decoder_ && had.empty() && out.size() == wanted) throw_truncated();
      packed_.skip(had.size() - in.size());
      done += wanted - out.size();
    }
    return done;
  }

  [[nodiscard]] bool decompresses() const override { return true; }
  void verify() const override { packed_.verify(); }

  void check_whole() override {
    ByteVector rest(std::size_t{64} << 10U);
    while (read(rest.data(), rest.size(), rest.size()) > 0) {
    }
    packed_.finish();
  }

 private:
  [[nodiscard]] std::unique_ptr<Decoder> make_decoder() const {
    if (compression_ == Compression::zstd) return std::make_unique<ZstdDecoder>();
    if (compression_ == Compression::xz) return std::make_unique<XzDecoder>();
    if (compression_ == Compression::bzip2) return std::make_unique<Bzip2Decoder>();
    return std::make_unique<Inflater>(compression_ == Compression::gzip);
  }

  /// Parallel compressors write many streams, and tapes are padded with zeros.
  bool start_next_stream() {
    if (compression_ == Compression::deflate) return false;
    for (Bytes next = packed_.peek_some(); !next.empty() && next[0] == 0;
         next = packed_.peek_some())
      packed_.skip(std::ranges::find_if(next, [](std::uint8_t byte) { return byte != 0; }) -
                   next.begin());
    // ISA-L cannot resume within a header.
    const Bytes head = packed_.peek(4096);
    if (head.empty()) return false;
    if (compression_of_content(head) != compression_)
      throw FileError("other bytes follow its compressed data");
    decoder_ = make_decoder();
    return true;
  }

  Compression compression_;
  Input packed_;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace

std::optional<Compression> compression_of_content(Bytes head) {
  if (has_at(head, 0, "\x1f\x8b\x08")) return Compression::gzip;
  // pzstd begins with a skippable frame.
  if (has_at(head, 0, "\x28\xb5\x2f\xfd") ||
      (has_at(head, 1, "\x2a\x4d\x18") && head[0] >> 4U == 5))
    return Compression::zstd;
  if (has_at(head, 0, "\xfd\x37zXZ\0"sv)) return Compression::xz;
  if (has_at(head, 0, "BZh") && (has_at(head, 4, "1AY&SY") || has_at(head, 4, "\x17rE8P\x90")))
    return Compression::bzip2;
  return std::nullopt;
}

std::optional<Compression> compression_of_name(const std::string& name) {
  const Suffix* const suffix = suffix_of(name);
  return suffix != nullptr ? std::optional(suffix->compression) : std::nullopt;
}

std::string inner_name(const std::string& name) {
  const Suffix* const suffix = suffix_of(name);
  if (suffix == nullptr) return name;
  return name.substr(0, name.size() - suffix->extension.size() - 1).append(suffix->inner);
}

std::unique_ptr<ByteSource> decompress(Compression compression, Input packed) {
  return std::make_unique<Decompressor>(compression, std::move(packed));
}

}  // namespace grayhound::io
