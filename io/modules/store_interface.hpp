#pragma once

#include "io/modules/interface.hpp"

// The plain C boundary of a module that reads a container of arrays. The rules of interface.hpp
// hold, but the program makes one call at a time.
namespace grayhound::io::module {

struct StoreArray {
  const char* name;
  const char* key;  ///< What the module's other functions take.
  /// Otherwise it is a link or holds no numbers, and only `problem` may be set.
  bool is_numeric;
  const char* problem;  ///< Why it cannot be read, or null.
  DType type;
  bool big_endian;
  bool is_boolean;
  int rank;
  const std::uint64_t* shape;
  const std::uint64_t* chunk;  ///< Null if it has no chunks.
  std::uint64_t offset;        ///< Where its elements lie in the file as one run, or 0.
  bool filters_are_known, shuffled, deflated;
  bool has_checksum;
};

struct StoreVisitor {
  bool (*array)(void* context, const StoreArray* array);
  /// Of the last array.
  bool (*attribute)(void* context, const char* name, const char* text, const long double* numbers,
                    std::size_t count);
};

/// A part of an array, with a start and a size for each axis.
struct Box {
  int rank;
  const std::uint64_t* start;
  const std::uint64_t* size;
};

struct Store {
  /// Reads `memory` instead of the path, if that has data. It must outlive the file.
  void* (*open)(const char* path, Block memory, const Host* host);
  void (*close)(void* file);
  /// The visitor gets the host's context.
  bool (*list)(void* file, const StoreVisitor* visitor, const Host* host);
  /// In C order, and in the type and byte order that were listed.
  bool (*read_box)(void* file, const char* key, Box box, void* to, const Host* host);
  /// For arrays whose filters are known. Returns the size of the stored chunk that begins at
  /// `start`, or 0 if only read_box() can give it.
  std::size_t (*read_chunk)(void* file, const char* key, Box box, void* to, std::size_t room);
  /// For arrays that have a checksum.
  bool (*verify)(void* file, const char* key, const Host* host);
};

/// Such a module's one symbol, which is a Store. Its number changes with this file.
#define GRAYHOUND_MODULE_STORE grayhound_store_2

}  // namespace grayhound::io::module
