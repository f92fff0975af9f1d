#pragma once

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>

#include "core/buffer.hpp"
#include "core/handle.hpp"
#include "io/modules/codecs/hdf5/library.hpp"
#include "io/modules/interface.hpp"

namespace grayhound::io::module::hdf5 {

/// A file's bytes, on disk or in memory, which the library reads through a driver of ours.
///
/// The driver exists to learn where a chunk lies. H5Dget_chunk_info_by_coord() walks the whole
/// index for each chunk, and H5Dread_chunk() would copy the bytes while every other thread waits.
/// So locate_chunk() starts such a read, and the driver notes its place instead of carrying it out.
///
/// The driver also never opens a file by its name, so the library cannot follow a link by itself.
class Storage {
 public:
  Storage(const char* path, Block memory) : memory_(memory.data), size_(memory.size) {
    if (memory_ != nullptr) return;
    file_.reset(std::fopen(path, "rbe"));
    struct stat status{};
    if (!file_ || ::fstat(fileno(file_.get()), &status) != 0)
      throw std::runtime_error(std::string("cannot open it: ") + std::strerror(errno));
    size_ = status.st_size;
  }

  /// Lets the properties of file access use this object.
  void attach_to(hid_t access) {
    static const H5FD_class_t driver = make_driver();
    static const hid_t id = check(H5FDregister(&driver));
    Storage* const self = this;
    check(H5Pset_driver(access, id, static_cast<const void*>(&self)));
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// The next read into this memory only sets `noted_offset`.
  const void* noted_memory = nullptr;
  std::uint64_t noted_offset = 0;
  /// The size of a length in the file's structures.
  std::size_t length_bytes = 8;

 private:
  struct Opened : H5FD_t {
    Storage* storage;
    haddr_t end_of_addresses;
  };

  static Storage& of(const H5FD_t* file) { return *static_cast<const Opened*>(file)->storage; }

  static herr_t fail(const char* cause) {
    H5Epush2(H5E_DEFAULT, "", "", 0, H5E_ERR_CLS, H5E_IO, H5E_READERROR, "%s", cause);
    return -1;
  }

  static H5FD_class_t make_driver() {
    H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
    driver.version = H5FD_CLASS_VERSION;
    driver.value = 511;  // The numbers from 256 to 511 need no registration.
#endif
    driver.name = "grayhound";
    driver.maxaddr = INT64_MAX;
    driver.fc_degree = H5F_CLOSE_WEAK;
    driver.fapl_size = sizeof(void*);
    driver.open = [](const char*, unsigned, hid_t access, haddr_t) -> H5FD_t* {
      const auto* const storage = static_cast<Storage* const*>(H5Pget_driver_info(access));
      return storage != nullptr ? new (std::nothrow) Opened{{}, *storage, 0} : nullptr;
    };
    driver.close = [](H5FD_t* file) {
      delete static_cast<Opened*>(file);
      return herr_t{0};
    };
    driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) {
      return static_cast<const Opened*>(file)->end_of_addresses;
    };
    driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
      static_cast<Opened*>(file)->end_of_addresses = end;
      return herr_t{0};
    };
    driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) -> haddr_t { return of(file).size_; };
    driver.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t offset, std::size_t size, void* to) {
      return of(file).read(offset, size, static_cast<std::uint8_t*>(to));
    };
    driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) {
      return fail("the file is open only for reading");
    };
    driver.lock = [](H5FD_t* file, hbool_t) { return of(file).lock(); };
    return driver;
  }

  herr_t read(std::uint64_t offset, std::size_t size, std::uint8_t* to) {
    if (to == noted_memory) {
      noted_memory = nullptr;
      noted_offset = offset;
      return 0;
    }
    if (copy(offset, size, to) < 0) return -1;
    // The library begins to read a global heap with this many bytes.
    constexpr std::size_t kLeastHeapBytes = 4096;
    const bool is_heap = size == kLeastHeapBytes && std::memcmp(to, "GCOL\1", 5) == 0;
    return !is_heap || is_whole_heap(offset) ? 0 : fail("one of its global heaps is damaged");
  }

  /// A global heap holds text and the lists of dimensions, and has no checksum. The library trusts
  /// the sizes of its objects, so a wrong one would make it crash or loop without end.
  bool is_whole_heap(std::uint64_t offset) {
    // The heap and each object have a header of this size, which ends in a length.
    constexpr std::uint64_t kHeader = 16, kAlignment = 8;
    std::array<std::uint8_t, kHeader> header{};
    const auto length_at = [&](std::uint64_t at) {
      std::uint64_t length = 0;
      if (copy(at, kHeader, header.data()) == 0)
        std::memcpy(&length, &header[8], std::min(length_bytes, sizeof length));
      return length;
    };
    const std::uint64_t whole = length_at(offset);
    if (whole < kHeader || whole > size_ - offset) return false;
    for (std::uint64_t at = kHeader; whole - at >= kHeader;) {
      const std::uint64_t length = length_at(offset + at);
      if (length > whole) return false;
      // The length of the free space, which has the index 0, includes its header.
      const bool is_free = header[0] == 0 && header[1] == 0;
      const std::uint64_t step =
          is_free ? length : kHeader + divide_up(length, kAlignment) * kAlignment;
      if (step < kHeader || step > whole - at) return false;
      at += step;
    }
    return true;
  }

  herr_t copy(std::uint64_t offset, std::size_t size, std::uint8_t* to) {
    // The library reads ahead of small structures, and expects zeros past the end.
    const std::size_t stored = offset < size_ ? std::min(size, size_ - offset) : 0;
    std::memset(to + stored, 0, size - stored);
    if (memory_ != nullptr) {
      if (stored > 0) std::memcpy(to, memory_ + offset, stored);
      return 0;
    }
    for (std::size_t done = 0; done < stored;) {
      const ssize_t got = ::pread(fileno(file_.get()), to + done, stored - done, offset + done);
      if (got == 0) return fail("the file shrank while it was being read");
      if (got < 0 && errno != EINTR) return fail(std::strerror(errno));
      done += std::max<ssize_t>(got, 0);
    }
    return 0;
  }

  /// A writer holds a lock too. Other failures do no harm: cluster file systems often have no
  /// locks.
  herr_t lock() {
    if (file_ && ::flock(fileno(file_.get()), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      return fail("another program has locked it for writing");
    return 0;
  }

  const std::uint8_t* memory_;
  std::uint64_t size_;
  Handle<std::FILE*, std::fclose> file_;
};

struct File {
  File(const char* name, Block memory) : path(name), storage(name, memory), id(open_file()) {
    check(H5Pget_sizes(Id(H5Fget_create_plist(id)), nullptr, &storage.length_bytes));
  }

  hid_t open_file() {
    const Id access(H5Pcreate(H5P_FILE_ACCESS));
    storage.attach_to(access);
    // The cache counts the nodes of a chunk index by their stored size, which is a tenth of what
    // they take in memory. By default it would grow to 32 MiB of them.
    H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    check(H5Pget_mdc_config(access, &cache));
    cache.max_size = cache.initial_size;
    check(H5Pset_mdc_config(access, &cache));
    return check(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  }

  /// The last few stay open.
  hid_t dataset(const char* name) {
    if (open.size() > 64) open.clear();
    if (const auto found = open.find(name); found != open.end()) return found->second;
    return open.try_emplace(name, H5Dopen2(id, name, H5P_DEFAULT)).first->second;
  }

  std::string path;
  Storage storage;
  Id id;
  /// netCDF-C marks its files with one of these attributes.
  bool is_netcdf = H5Aexists(id, "_NCProperties") > 0 || H5Aexists(id, "_nc3_strict") > 0;
  std::map<std::string, Id, std::less<>> open;
  Buffer unread;  ///< Stands ready for a chunk that is only located, and is never touched.
};

}  // namespace grayhound::io::module::hdf5
