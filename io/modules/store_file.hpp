#pragma once

#include <mutex>

#include "io/containers/container_file.hpp"
#include "io/modules/call.hpp"
#include "io/modules/crash_notice.hpp"
#include "io/modules/library.hpp"
#include "io/modules/store_interface.hpp"
#include "io/text.hpp"

namespace grayhound::io::module {

/// A container that is open in its library. Thread-safe, by letting one call in at a time.
class StoreFile {
 public:
  static std::shared_ptr<StoreFile> of(Library library, ContainerFile& file) {
    return std::static_pointer_cast<StoreFile>(
        file.handle([&] { return std::make_shared<StoreFile>(library, file); }));
  }

  StoreFile(Library library, ContainerFile& file)
      : store_(*static_cast<const Store*>(
            load_symbol(library, GRAYHOUND_TEXT_OF(GRAYHOUND_MODULE_STORE)))),
        shown_path_(printable(file.path())),
        memory_(file.unpacked()) {
    const std::scoped_lock lock(library_mutex);
    const CrashNotice notice(shown_path_.c_str());
    Call call;
    file_ = store_.open(file.path().c_str(),
                        memory_ ? Block{memory_->data(), memory_->size()} : Block{}, &call.host);
    call.finish(file_ != nullptr);
  }
  StoreFile(const StoreFile&) = delete;
  StoreFile& operator=(const StoreFile&) = delete;
  ~StoreFile() {
    const std::scoped_lock lock(library_mutex);
    const CrashNotice notice(shown_path_.c_str());
    store_.close(file_);
  }

  /// Calls one of the Store's functions, with the arguments between the file and the host.
  void run(auto function, auto... arguments) const {
    Call call;
    run_as(call, function, arguments...);
  }

  void run_as(Call& call, auto function, auto... arguments) const {
    const std::scoped_lock lock(library_mutex);
    const CrashNotice notice(shown_path_.c_str());
    call.finish((store_.*function)(file_, arguments..., &call.host));
  }

  /// As for a ChunkSource.
  [[nodiscard]] bool has_written(const std::string& key, std::uint64_t chunks,
                                 std::uint64_t file_bytes) const {
    if (store_.count_chunks == nullptr) return true;
    // To count would walk an index that may be mostly holes. Each entry has an address.
    if (chunks > file_bytes / 4) return false;
    std::uint64_t count = 0;
    run(&Store::count_chunks, key.c_str(), &count);
    return count >= chunks;
  }

 private:
  // Neither library is built to be entered by two threads.
  static inline std::mutex library_mutex;

  const Store& store_;
  std::string shown_path_;
  std::shared_ptr<const ByteVector> memory_;
  void* file_ = nullptr;
};

}  // namespace grayhound::io::module
