#pragma once

#include "io/modules/interface.hpp"

// The plain C boundary of a module that reads a container of arrays. The rules of interface.hpp
// hold, but the program makes one call at a time.
namespace grayhound::io::module {

/// One of HDF5's filters, by its registered number, with its first parameters.
struct StoreFilter {
  unsigned id;
  unsigned parameters[8];
};

struct StoreAxis {
  const char* label;    ///< Empty if it has none.
  std::uint64_t scale;  ///< The `id` of its dimension scale, or 0.
};

struct StoreArray {
  const char* name;
  const char* key;  ///< What the module's other functions take.
  /// Otherwise it is a link or holds no numbers, and only `problem` and `id` may be set.
  bool is_numeric;
  const char* problem;  ///< Why it cannot be read, or null.
  std::uint64_t id;     ///< What a StoreAxis calls it.
  DType type;
  bool big_endian;
  bool is_boolean;
  int rank;
  const std::uint64_t* shape;
  const StoreAxis* axes;       ///< May be null.
  const std::uint64_t* chunk;  ///< Null if it has no chunks.
  std::uint64_t offset;        ///< Where its elements lie in the file as one run, or 0.
  bool has_checksum;
  /// Whether locate_chunk() works. Only then do the filters and the fill element apply.
  bool locates_chunks;
  const StoreFilter* filters;
  int filter_count;
  std::uint8_t fill[8];
};

struct StoreVisitor {
  bool (*array)(void* context, const StoreArray* array);
  /// Of the last array.
  bool (*attribute)(void* context, const char* name, const char* text, const long double* numbers,
                    std::size_t count);
};

/// A part of an array, with a start and a size for each axis.
struct StoreBox {
  int rank;
  const std::uint64_t* start;
  const std::uint64_t* size;
};

/// Where a chunk lies in the file. One that was never written has the size 0.
struct ChunkPlace {
  std::uint64_t offset, size;
  std::uint32_t skipped_filters;
};

struct Store {
  /// Reads `memory` instead of the path, if that has data. It must outlive the file.
  void* (*open)(const char* path, Block memory, const Host* host);
  void (*close)(void* file);
  /// The visitor gets the host's context.
  bool (*list)(void* file, const StoreVisitor* visitor, const Host* host);
  /// In C order, and in the type and byte order that were listed.
  bool (*read_box)(void* file, const char* key, StoreBox box, void* to, const Host* host);
  /// For the chunk that begins at the box's start.
  bool (*locate_chunk)(void* file, const char* key, StoreBox box, ChunkPlace* place,
                       const Host* host);
  /// Counts the chunks that were written. Null where the format stores every chunk.
  bool (*count_chunks)(void* file, const char* key, std::uint64_t* count, const Host* host);
  /// For arrays that have a checksum.
  bool (*verify)(void* file, const char* key, const Host* host);
};

/// Such a module's one symbol, which is a Store. Its number changes with this file.
#define GRAYHOUND_MODULE_STORE grayhound_store_3

}  // namespace grayhound::io::module
