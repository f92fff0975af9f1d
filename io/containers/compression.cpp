#include "io/containers/compression.hpp"

#include <bzlib.h>
#include <fmt/core.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>

#include <array>
#include <chrono>
#include <cstring>

#include "core/handle.hpp"
#include "io/containers/deflate64.hpp"
#include "io/containers/long_stream.hpp"
#include "io/file/file_view.hpp"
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

struct DecoderError : FileError {
  using FileError::FileError;
};

[[noreturn]] void throw_damaged(std::string_view kind, std::string_view cause = "") {
  throw DecoderError(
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

/// ISA-L would read the header too, but only from one buffer, and a header has no greatest size.
void skip_gzip_header(Input& packed) {
  constexpr unsigned kHasChecksum = 2, kHasExtra = 4, kHasName = 8, kHasComment = 16;
  const auto take = [&](std::size_t size) {
    ByteVector field(size);
    packed.read_exactly(field.data(), size);
    return field;
  };
  const unsigned flags = take(10)[3];
  if ((flags & kHasExtra) != 0) take(number_at(take(2), 0, 2, Endian::little));
  for (const unsigned text : {kHasName, kHasComment}) {
    for (std::uint8_t letter = flags & text; letter != 0;) packed.read_exactly(&letter, 1);
  }
  if ((flags & kHasChecksum) != 0) take(2);
}

class DeflateDecoder final : public Decoder {
 public:
  explicit DeflateDecoder(bool gzip) {
    isal_inflate_init(&state_);
    state_.crc_flag = gzip ? ISAL_GZIP_NO_HDR_VER : ISAL_DEFLATE;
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

bool step_lzma(lzma_stream& stream, Bytes& in, Room& out, std::string_view kind) {
  const lzma_ret status =
      step_stream(stream, in, out, [](lzma_stream* same) { return lzma_code(same, LZMA_RUN); });
  if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
  if (status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR)
    throw_damaged(kind);
  return status == LZMA_STREAM_END;
}

class XzDecoder final : public Decoder {
 public:
  XzDecoder() {
    if (lzma_stream_decoder(&stream_, UINT64_MAX, 0) != LZMA_OK) throw std::bad_alloc();
  }

  bool step(Bytes& in, Room& out) override { return step_lzma(stream_, in, out, "xz"); }

 private:
  lzma_stream stream_{};
  Handle<lzma_stream*, lzma_end> owner_{&stream_};
};

/// In a zip, the stream follows the encoder's version, the size of the properties, and those.
class LzmaDecoder final : public Decoder {
 public:
  LzmaDecoder(Input& packed, std::uint64_t size) : left_(size) {
    std::array<std::uint8_t, 9> header{};
    packed.read_exactly(header.data(), header.size());
    // The mode and the match finder concern only an encoder.
    lzma_options_lzma options{.mode = LZMA_MODE_NORMAL, .mf = LZMA_MF_BT4};
    // A dictionary that is larger than the data would only waste memory.
    options.dict_size = std::min<std::uint64_t>(number_at(header, 5, 4, Endian::little), size);
    options.lc = header[4] % 9;
    options.lp = header[4] / 9 % 5;
    options.pb = header[4] / 45;
    const std::array filters{lzma_filter{LZMA_FILTER_LZMA1, &options},
                             lzma_filter{LZMA_VLI_UNKNOWN, nullptr}};
    const lzma_ret status = lzma_raw_decoder(&stream_, filters.data());
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (status != LZMA_OK) throw_damaged("LZMA", "its properties are not supported");
  }

  bool step(Bytes& in, Room& out) override {
    const std::size_t wanted = std::min<std::uint64_t>(out.size(), left_);
    Room room = out.first(wanted);
    const bool has_ended = step_lzma(stream_, in, room, "LZMA");
    out = out.subspan(wanted - room.size());
    left_ -= wanted - room.size();
    return has_ended || left_ == 0;
  }

 private:
  std::uint64_t left_;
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

/// A stream that turns out to be long is begun again on a GPU, while the CPU's decoder rests. If
/// the GPU doubts anything, that decoder catches up and goes on, so every verdict is its own.
class Decompressor final : public ByteSource {
 public:
  Decompressor(Compression compression, Input packed, InflaterSource* inflaters, std::uint64_t size)
      : compression_(compression), packed_(std::move(packed)), size_(size) {
    if (packed_.size() && (compression == Compression::gzip || compression == Compression::deflate))
      inflaters_ = inflaters;
  }

  std::size_t read(void* to, std::size_t least, std::size_t most) override {
    // A decoder that has failed must not be called again.
    if (failure_) throw StreamError(*failure_);
    try {
      return decode(static_cast<std::uint8_t*>(to), least, most);
    } catch (const DecoderError& error) {
      failure_.emplace(error.what(), checked_, false);
    } catch (const FileError& error) {
      failure_.emplace(error.what(), checked_, true);
    }
    throw StreamError(*failure_);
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
  std::size_t decode(std::uint8_t* to, std::size_t least, std::size_t most) {
    // The libraries count in 32 bits.
    constexpr std::size_t kMostAtOnce = std::size_t{1} << 30U;
    std::size_t done = 0;
    while (done < least && (decoder_ || start_stream())) {
      const Room room(to + done, std::min(most - done, kMostAtOnce));
      const std::size_t count = gpu_ || start_gpu() ? step_on_gpu(room) : step_on_cpu(room);
      done += count;
      given_ += count;
      if (!decoder_) checked_ += std::exchange(given_, 0);
    }
    return done;
  }

  // Each of these two returns how many new bytes it has given, and ends the decoder with the
  // stream.

  std::size_t step_on_cpu(Room room) {
    const std::uint64_t behind = given_ - made_by_cpu_;
    if (behind > 0) room = room.first(std::min<std::uint64_t>(room.size(), behind));
    const Bytes had = packed_.peek_some();
    Bytes in = had;
    Room out = room;
    const auto start = std::chrono::steady_clock::now();
    const bool has_ended = decoder_->step(in, out);
    cpu_time_ += std::chrono::steady_clock::now() - start;
    packed_.skip(had.size() - in.size());
    const std::size_t made = room.size() - out.size();
    made_by_cpu_ += made;
    if (has_ended) {
      decoder_.reset();
    } else if (in.size() == had.size() && made == 0) {
      if (had.empty()) throw_truncated();
      throw_damaged("compressed");
    }
    return behind > 0 ? 0 : made;
  }

  std::size_t step_on_gpu(Room room) {
    while (from_gpu_.empty()) {
      const std::optional<Bytes> next = gpu_->next();
      if (!next) return end_gpu(), 0;
      made_by_gpu_ += next->size();
      from_gpu_ = next->last(made_by_gpu_ - std::min(made_by_gpu_, given_));
    }
    const std::size_t count = std::min(room.size(), from_gpu_.size());
    std::memcpy(room.data(), from_gpu_.data(), count);
    from_gpu_ = from_gpu_.subspan(count);
    return count;
  }

  /// Asks once for each stream, when so much has been read that the rest is probably wanted too.
  bool start_gpu() {
    constexpr std::uint64_t kLeastGiven = std::uint64_t{2} << 20U;
    if (inflaters_ == nullptr || given_ < kLeastGiven || std::exchange(has_asked_, true))
      return false;
    // The rest is taken to be like the start, and so many times as long.
    const double times = static_cast<double>(packed_.size().value_or(0) - packed_.position()) /
                         static_cast<double>(packed_.position() - stream_start_);
    if (times < 2) return false;
    if (auto inflater = inflaters_->lend_for_stream(times * static_cast<double>(given_),
                                                    times * cpu_time_.count()))
      gpu_ = std::make_unique<LongStream>(std::move(inflater), packed_, stream_start_);
    return gpu_ != nullptr;
  }

  void end_gpu() {
    const std::optional<LongStream::End> end = std::exchange(gpu_, nullptr)->end();
    InflaterSource& inflaters = *inflaters_;
    // The GPU reads far ahead, which would be in vain for each of many short streams.
    if (!end || end->offset - stream_start_ < Inflater::kMostDataBytes) inflaters_ = nullptr;
    if (!end) return;
    ByteVector trailer;
    if (compression_ == Compression::gzip) {
      append_number(trailer, end->crc, 4, Endian::little);
      append_number(trailer, static_cast<std::uint32_t>(given_), 4, Endian::little);
    }
    const std::uint64_t next = end->offset + trailer.size();
    if (next < packed_.position() ||
        !FileView::of_parts(packed_).has_at(end->offset, as_text(trailer)))
      return;
    packed_.skip(next - packed_.position());
    decoder_.reset();
    inflaters.count(1);
  }

  /// Returns false if the data has ended.
  bool start_stream() {
    if (std::exchange(has_started_, true) && !find_next_stream()) return false;
    if (compression_ == Compression::gzip) skip_gzip_header(packed_);
    decoder_ = make_decoder();
    stream_start_ = packed_.position();
    made_by_cpu_ = made_by_gpu_ = 0;
    cpu_time_ = {};
    has_asked_ = false;
    return true;
  }

  std::unique_ptr<Decoder> make_decoder() {
    if (compression_ == Compression::zstd) return std::make_unique<ZstdDecoder>();
    if (compression_ == Compression::xz) return std::make_unique<XzDecoder>();
    if (compression_ == Compression::bzip2) return std::make_unique<Bzip2Decoder>();
    if (compression_ == Compression::lzma) return std::make_unique<LzmaDecoder>(packed_, size_);
    return std::make_unique<DeflateDecoder>(compression_ == Compression::gzip);
  }

  /// Parallel compressors write many streams, and tapes are padded with zeros.
  bool find_next_stream() {
    if (compression_ == Compression::deflate || compression_ == Compression::lzma) return false;
    for (Bytes next = packed_.peek_some(); !next.empty() && next[0] == 0;
         next = packed_.peek_some())
      packed_.skip(std::ranges::find_if(next, [](std::uint8_t byte) { return byte != 0; }) -
                   next.begin());
    const Bytes head = packed_.peek(16);
    if (head.empty()) return false;
    if (compression_of_content(head) != compression_)
      throw FileError("other bytes follow its compressed data");
    return true;
  }

  Compression compression_;
  Input packed_;
  std::uint64_t size_;
  std::unique_ptr<Decoder> decoder_;
  bool has_started_ = false;
  std::uint64_t checked_ = 0;
  std::optional<StreamError> failure_;
  InflaterSource* inflaters_ = nullptr;

  // These concern the current stream.
  std::uint64_t stream_start_ = 0;
  std::uint64_t given_ = 0, made_by_cpu_ = 0, made_by_gpu_ = 0;
  std::chrono::duration<double> cpu_time_{};
  bool has_asked_ = false;
  std::unique_ptr<LongStream> gpu_;
  Bytes from_gpu_;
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

std::unique_ptr<ByteSource> decompress(Compression compression, Input packed,
                                       InflaterSource* inflaters, std::uint64_t size) {
  if (compression == Compression::deflate64) return inflate64(std::move(packed));
  return std::make_unique<Decompressor>(compression, std::move(packed), inflaters, size);
}

}  // namespace grayhound::io
