#pragma once

#include "io/containers/variables.hpp"
#include "io/modules/library.hpp"

namespace grayhound::io::module {

struct Store;

/// A container that is open in its library. Thread-safe, by letting one call in at a time.
class StoreFile {
 public:
  static std::shared_ptr<StoreFile> of(Library library, ContainerFile& file);

  StoreFile(Library library, ContainerFile& file);
  StoreFile(const StoreFile&) = delete;
  StoreFile& operator=(const StoreFile&) = delete;
  ~StoreFile();

  /// Adds to `variables`, which keeps what was found before any damage.
  void list(std::vector<Variable>& variables) const;
  void read_box(const std::string& key, const Shape& start, const Shape& size, void* to) const;
  /// As Store::read_chunk.
  std::size_t read_chunk(const std::string& key, const Shape& start, void* to,
                         std::size_t room) const;
  void verify(const std::string& key) const;

 private:
  const Store& store_;
  std::shared_ptr<const ByteVector> memory_;
  void* file_ = nullptr;
};

/// Lists what was whole with `convert`, and then throws any failure.
void list_store(Library library, ContainerFile& file, MemberList& members,
                void (*convert)(std::vector<Variable>, MemberList&));

}  // namespace grayhound::io::module
