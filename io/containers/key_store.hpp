#pragma once

#include "core/buffer.hpp"
#include "io/containers/container_file.hpp"

namespace grayhound::io {

/// Gives bytes by name, from a folder or from the files of an archive. A key is a path from the
/// container's top. A folder is only ever asked for the keys that are needed, because it may hold
/// millions. Thread-safe, and failures throw FileError.
class KeyStore {
 public:
  /// An archive that is cut or damaged is refused, since its lost keys would pass for absent ones.
  static std::unique_ptr<KeyStore> open(std::shared_ptr<ContainerFile> file);

  KeyStore() = default;
  KeyStore(const KeyStore&) = delete;
  KeyStore& operator=(const KeyStore&) = delete;
  virtual ~KeyStore() = default;

  /// All of a value, in `memory`. Nothing if it is absent, and an error if it is over `most` bytes.
  virtual std::optional<Bytes> read(const std::string& key, Buffer& memory,
                                    std::uint64_t most) const = 0;
  /// A value of which parts are to be read. Any checksum has been verified.
  [[nodiscard]] virtual std::optional<Region> find(const std::string& key) const = 0;
  /// Whether find() is cheap, and its result holds a descriptor, so that it should not be kept.
  [[nodiscard]] virtual bool opens_files() const = 0;
  /// The names directly under `prefix`, which is empty or ends with a slash. They are sorted, and
  /// none is hidden.
  [[nodiscard]] virtual std::vector<std::string> list(const std::string& prefix) const = 0;
  /// False for a link that leads back to a folder above it.
  [[nodiscard]] virtual bool is_folder(const std::string& key) const = 0;
};

}  // namespace grayhound::io
