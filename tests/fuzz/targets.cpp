#include "tests/fuzz/targets.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "core/dispatch.hpp"
#include "core/handle.hpp"
#include "cpu/kernels.hpp"
#include "io/array/array_reader.hpp"
#include "io/array/chunk_codecs.hpp"
#include "io/colour/profile.hpp"
#include "io/containers/container.hpp"
#include "io/deflate/quick_deflater.hpp"
#include "io/foreign.hpp"
#include "io/format.hpp"
#include "io/formats/jpeg/reader.hpp"
#include "io/formats/jpeg/segments.hpp"
#include "io/formats/png/parts.hpp"
#include "io/image/exif.hpp"
#include "io/image/indexed_image.hpp"
#include "io/image/picture.hpp"
#include "io/image/previews.hpp"
#include "io/left_out.hpp"
#include "io/source.hpp"
#include "io/text.hpp"
#include "tests/support/host_queue.hpp"

namespace grayhound::test {
namespace {

using namespace io;

constexpr std::uint64_t kMostPixels = 1 << 16;

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

std::vector<std::byte> pixels_of(ImageReader& reader) {
  const ImageInfo& info = reader.info();
  check_dimensions(info, kMostPixels);
  reader.start();
  std::vector<std::byte> pixels(info.bytes());
  if (info.frames != 0) reader.read(pixels.data(), info.pixels());
  reader.finish();
  return pixels;
}

void read_image(const Format& format, Bytes data,
                const ReadOptions& options = {.max_pixels = kMostPixels, .takes_inventory = true}) {
  Input input("fuzz", data);
  if (format.recognise(data) == Match::no) return;
  const auto reader = open_image(format, input, options);
  Buffer picture;
  do {
    const std::vector<std::byte> pixels = pixels_of(*reader);
    to_picture(reader->info(), pixels.data(), reader->info().pixels(), picture);
    left_out_by(kPng, reader->info().metadata.upright());
  } while (reader->next_page());
}

void read_array(Bytes data, const ReadOptions& options, bool npy) {
  Input input("fuzz", data);
  ArrayReader array(input, options, npy);
  std::array<std::uint64_t, 61> elements{};
  while (array.read(reinterpret_cast<std::byte*>(elements.data()), elements.size()) > 0) {
  }
}

void fuzz_npy(Bytes data) {
  read_array(data, {}, true);
  read_image(kNpy, data, {.layout = data.size() % 2 == 0 ? Layout::hwc : Layout::chw});
}

void fuzz_pnm(Bytes data) {
  read_image(*format_of_extension("pgm"), data);
  read_image(*format_of_extension("pfm"), data);
}

void fuzz_exif(Bytes data) {
  ImageInfo info;
  info.metadata.set_exif(data);
  erase_previews(info);
  jpeg::make_header(info.metadata.upright());
  ByteVector block(data.begin(), data.end());
  erase_previews_by_content(block);
  const Exif exif(data);
  const ByteVector extracted = Exif::extract(exif.main(), {});
  require(Exif::extract(Exif(extracted).main(), {}) == extracted,
          "a second extraction loses nothing");
}

void fuzz_fortran(Bytes data) {
  const Endian endian = data.size() % 2 == 0 ? Endian::little : Endian::big;
  RecordChain in_pieces(endian, 4);
  in_pieces.follow(data.first(data.size() / 2));
  in_pieces.follow(data.subspan(data.size() / 2));
  const bool frames = RecordChain(endian, 4).frames(Input("fuzz", data));
  require(frames || !in_pieces.is_whole(), "the records of a pipe are found in a file too");
  read_array(data, {.dtype = DType::u16, .endian = endian, .fortran = true}, false);
}

/// What the GPU's kernels make of a file, without any gaps. Nothing if they leave it to the CPU.
std::optional<ByteVector> by_kernels(const Format& format, Bytes file, ImageOutput output) {
  constexpr std::size_t kMemory = std::size_t{64} << 20U;
  const auto batches = gpu::batch::make_batches({}, {1, kMemory}, kMemory,
                                                [] { return std::make_unique<HostQueue>(); });
  ImageBatch& batch = *batches.front();
  const std::span copy(batch.staging(file.size()), file.size());
  std::ranges::copy(file, copy.begin());
  auto image = index_image(format, "fuzz", copy, {.max_pixels = kMostPixels});
  if (!image || !batch.add({std::move(image->index), 1, output})) return std::nullopt;
  batch.submit();
  batch.wait();
  const auto result = batch.result(0);
  if (!result) return std::nullopt;
  if (output != ImageOutput::stored)
    return ByteVector(result->output.begin(), result->output.end());
  ByteVector pixels(image->info.bytes());
  read_decoded({format, image->info, result->output, result->pitch})
      ->read(reinterpret_cast<std::byte*>(pixels.data()), image->info.pixels());
  return pixels;
}

void compare_devices(const Format& format, Bytes file) {
  const auto on_gpu = by_kernels(format, file, ImageOutput::stored);
  if (!on_gpu) return;
  try {
    Input input("fuzz", file);
    require(std::ranges::equal(std::as_bytes(std::span(*on_gpu)),
                               pixels_of(*open_image(format, input, {}))),
            "the GPU's pixels are the CPU's");
  } catch (const FileError&) {
    require(false, "the CPU accepts whatever the GPU does");
  }
}

/// Mends the chunks' checksums, which would otherwise stop nearly every mutation at the door.
ByteVector with_checksums(Bytes data) {
  ByteVector file(data.begin(), data.end());
  try {
    for (std::size_t at = png::kSignature.size();;) {
      const png::Chunk chunk = png::chunk_at(file, at);
      ByteVector checksum;
      append_number(checksum, chunk.checksum(), 4, Endian::big);
      at = chunk.end;
      std::ranges::copy(checksum, &file[at - 4]);
    }
  } catch (const FileError&) {
    return file;
  }
}

void fuzz_png(Bytes data) {
  const ByteVector file = with_checksums(data);
  if (kPng.recognise(file) == Match::no) return;
  compare_devices(kPng, file);
  const png::Header header = png::read_header(io::Bytes(file));
  if (!header.plain) return read_image(kPng, file);
  const auto ours = pixels_of(*png::read_plain(io::Bytes(file), header));
  require(ours == pixels_of(*png::read_with_libpng(io::Bytes(file), header)),
          "the fast path equals libpng");
}

/// All that comes of a JPEG on one SIMD target.
struct JpegOutcome {
  std::string error;
  std::vector<std::byte> samples;
  ByteVector gray, encoded;
  std::vector<Loss> losses;
  bool operator==(const JpegOutcome&) const = default;
};

JpegOutcome convert_jpeg(Bytes file, cpu::SimdTarget target) try {
  cpu::current_target() = target;
  Input input("fuzz", file);
  auto reader = open_image(kJpeg, input, {});
  JpegOutcome outcome{.samples = pixels_of(*reader), .losses = reader->info().losses};
  ImageInfo image{{}, reader->info().width, reader->info().height};
  image.quality = reader->info().quality;
  outcome.gray.resize(image.pixels());
  auto* const gray = reinterpret_cast<std::byte*>(outcome.gray.data());

  reader = open_image(kJpeg, input, {});
  reader->start();
  if (reader->make_gray(Weights::bt601()) || reader->info().channels == 1) {
    reader->read(gray, image.pixels());
  } else {
    cpu::gray({}, outcome.samples.data(), gray, image.pixels());
  }

  Output output("fuzz", {.memory = &outcome.encoded});
  const auto writer = kJpeg.write(output, {});
  writer->start(image);
  writer->write(gray, image.pixels());
  writer->finish();
  output.commit();
  return outcome;
} catch (const FileError& error) {
  return {error.what()};
}

void fuzz_jpeg(Bytes data) {
  jpeg::least_own_pixels = 0;
  // On the baseline target, libjpeg does all the work. The best target comes last, and stays.
  const JpegOutcome expected = convert_jpeg(data, cpu::SimdTarget::baseline);
  const std::vector targets = cpu::supported_targets();
  for (auto target = targets.rbegin() + 1; target != targets.rend(); ++target)
    require(convert_jpeg(data, *target) == expected, "our codec for the CPU does as libjpeg does");
  const auto gray = by_kernels(kJpeg, data, ImageOutput::pixels);
  if (!gray) return read_image(kJpeg, data);
  require(expected.error.empty(), "libjpeg accepts whatever the GPU does");
  require(*gray == expected.gray, "the GPU's pixels are libjpeg's");
}

void fuzz_tiff(Bytes data) {
  if (kTiff.recognise(data) == Match::no) return;
  compare_devices(kTiff, data);
  read_image(kTiff, data);
}

/// A piece has no checksum, which would stop nearly every mutation.
void fuzz_inflate(Bytes data) {
  if (data.empty()) return;
  constexpr std::uint32_t kMostBytes = 600'000;
  const auto inflater = gpu::batch::make_inflater(std::make_unique<HostQueue>());
  const PackedStream piece{PackedStream::Coding::deflate_piece, 0,
                           static_cast<std::uint32_t>(8 * data.size()), kMostBytes};
  inflater->submit({data, {&piece, 1}});
  inflater->wait();
  const auto result = inflater->result(0);
  if (!result || !result->is_last) return;
  ByteVector expected(result->size + 1);
  try {
    expected.resize(Input("fuzz", decompress(Compression::deflate, {"fuzz", data}))
                        .read(expected.data(), expected.size()));
  } catch (const FileError&) {
    require(false, "the CPU accepts whatever the GPU does");
  }
  require(std::ranges::equal(std::as_bytes(std::span(expected)),
                             std::span(result->bytes, result->size)),
          "the GPU's bytes are the CPU's");
}

/// The data is compressed as two parts, of which the second repeats it until it has several blocks.
void fuzz_deflate(Bytes data) {
  ByteVector whole(data.begin(), data.end()), packed;
  while (!data.empty() && whole.size() < 1000U * data[0]) append(whole, data);
  deflating::QuickDeflater deflater;
  append(packed, deflater.compress(data, 1, false));
  append(packed,
         deflater.compress(Bytes(whole).subspan(data.size()), 1 + data.size() % 3 / 2, true));
  const std::array codecs{ChunkCodec{ChunkCodec::Kind::zlib}};
  try {
    require(std::ranges::equal(ChunkDecoder().decode(codecs, 0, packed, whole.size()), whole),
            "the stream gives its data back");
  } catch (const FileError&) {
    require(false, "the stream is valid");
  }
}

void fuzz_dicom(Bytes data) { read_image(*format_of_extension("dcm"), data); }

/// We parse the boxes and join the tiles, and the modules decode each tile.
void fuzz_heif(Bytes data) {
  for (const char* const extension : {"heic", "avif"})
    read_image(*format_of_extension(extension), data);
}

/// We draw the frames of these on their canvas.
void fuzz_webp(Bytes data) { read_image(*format_of_extension("webp"), data); }

void fuzz_profile(Bytes data) {
  is_srgb(data);
  code_points_of(data);
  const auto curve = curve_of_profile(data);
  require(!curve || curve_of_profile(make_gray_profile(*curve)), "we can read our own profile");
}

/// The formats that we prepare for stb_image, or decode in its place.
void fuzz_stb(Bytes data) {
  for (const char* const extension : {"bmp", "gif", "hdr", "psd", "tga"})
    read_image(*format_of_extension(extension), data);
}

void read_members(const std::string& path) {
  const Container* const container = container_of_file({path});
  if (container == nullptr) return;
  list_members(*container, {path}, [&](const std::string& name, Member member) {
    require(!name.starts_with('/'), "a member's name is relative");
    if (member.kind == Member::Kind::other || member.size > 1 << 20) return;
    Input input =
        Source{path + '/' + name, std::make_shared<Member>(std::move(member)), path.size()}.open(
            {});
    if (input.array_header() != nullptr) {
      ArrayReader array(input, {}, true);
      std::vector<double> values(array.elements().value_or(0));
      require(
          array.read(reinterpret_cast<std::byte*>(values.data()), values.size()) == values.size(),
          "an array is whole");
    }
    input.finish();
  });
}

/// The libraries of HDF5 and FITS are not hardened, so each has a target of its own, and cannot
/// end the run of the other containers and the decompressors.
void read_container(Bytes data, std::string_view by_library) {
  const Descriptor file(::memfd_create("fuzz", MFD_CLOEXEC));
  write_fully(file.get(), data.data(), data.size());
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  const Container* const container = container_of_file({path});
  if (container == nullptr) return;
  const bool has_library = container->name == "HDF5" || container->name == "FITS";
  if ((has_library ? container->name : "") == by_library) read_members(path);
}

void fuzz_containers(Bytes data) { read_container(data, ""); }
void fuzz_hdf5(Bytes data) { read_container(data, "HDF5"); }
void fuzz_fits(Bytes data) { read_container(data, "FITS"); }

void remove_folder(const std::filesystem::path* folder) { std::filesystem::remove_all(*folder); }

/// The data is a store's metadata. Its first chunk, under the keys of both versions, is what
/// follows a zero byte.
void fuzz_zarr(Bytes data) {
  namespace fs = std::filesystem;
  const fs::path store =
      fs::temp_directory_path() / ("fuzz-" + std::to_string(::getpid()) + ".zarr");
  const Handle<const fs::path*, remove_folder> remover(&store);
  fs::create_directories(store / "c");
  const Bytes text(data.begin(), std::ranges::find(data, 0));
  const Bytes chunk = data.subspan(std::min(text.size() + 1, data.size()));
  const bool is_third = as_text(text).find("node_type") != std::string_view::npos;
  for (const auto& [key, bytes] : {std::pair(is_third ? "zarr.json" : ".zarray", text),
                                   std::pair(is_third ? "c/0" : "0", chunk)})
    require((std::ofstream(store / key) << as_text(bytes)).good(), "the store can be written");
  read_members(store);
}

/// The first three bytes choose a codec, an element's size, and whether a shuffle came before.
void fuzz_chunks(Bytes data) {
  using Kind = ChunkCodec::Kind;
  if (data.size() < 3) return;
  const auto kind = static_cast<Kind>(data[0] % (static_cast<int>(Kind::fletcher32) + 1));
  const std::array codecs{ChunkCodec{Kind::shuffle, data[1]}, ChunkCodec{kind, data[1]}};
  std::vector<std::uint8_t> chunk(1000);
  ChunkDecoder().decode(codecs, data[2] & 1U, data.subspan(3), chunk.size(), chunk.data());
}

/// The header parsers of all formats, and what reads text.
void fuzz_headers(Bytes data) {
  recognise_foreign(data);
  const std::string shown = printable(as_text(data).substr(0, 24));
  require(printable(shown) == shown && !shown.ends_with('\n'),
          "printable text needs no more escapes");
  Input input("fuzz", data);
  if (const Format* const format = format_of_content(data, "tga", Match::with_extension))
    open_image(*format, input, {});
}

}  // namespace

void fuzz(std::string_view target, Bytes data) try {
  using Target = std::pair<std::string_view, void (*)(Bytes)>;
  constexpr auto kTargets = std::to_array<Target>(
      {{"npy", fuzz_npy},         {"pnm", fuzz_pnm},         {"exif", fuzz_exif},
       {"fortran", fuzz_fortran}, {"png", fuzz_png},         {"jpeg", fuzz_jpeg},
       {"tiff", fuzz_tiff},       {"inflate", fuzz_inflate}, {"deflate", fuzz_deflate},
       {"dicom", fuzz_dicom},     {"stb", fuzz_stb},         {"containers", fuzz_containers},
       {"hdf5", fuzz_hdf5},       {"fits", fuzz_fits},       {"heif", fuzz_heif},
       {"webp", fuzz_webp},       {"profile", fuzz_profile}, {"zarr", fuzz_zarr},
       {"chunks", fuzz_chunks},   {"headers", fuzz_headers}});
  const auto* const found = std::ranges::find(kTargets, target, &Target::first);
  require(found != kTargets.end(), "the target exists");
  found->second(data);
} catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the right answer to bad data.
}

}  // namespace grayhound::test
