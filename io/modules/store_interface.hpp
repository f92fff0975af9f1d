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
  std::uint64_t scale;  ///< The address of its dimension scale, or 0.
};

struct StoreType {
  DType type;
  bool big_endian;

  bool operator==(const StoreType&) const = default;
};

/// Rising indices along one axis, as AxisIndices in io/containers/stored_array.hpp describes them.
struct StoreIndices {
  std::uint64_t start, stride, block, size;
  const std::uint64_t* listed;  ///< May be null.
};

struct StoreArray;

/// A part of a virtual array, with indices for each axis of the source and of the array itself.
struct StoreMapping {
  const StoreArray* source;
  const StoreIndices* from;
  const StoreIndices* to;
};

struct StoreArray {
  const char* name = "";
  /// If this is not null, it is the earlier name of the same array or group, and nothing else is
  /// set.
  const char* same_as;
  const char* file = "";  ///< The real path of the file that holds it, if that is another one.
  const char* key = "";   ///< What the module's other functions take, once that file is open.
  /// Otherwise it holds no numbers, and only `file`, `problem` and `address` may be set.
  bool is_numeric;
  const char* problem;    ///< Why it cannot be read, or null.
  std::uint64_t address;  ///< This tells it from the other arrays of its file, unless it is 0.
  StoreType type;
  /// If this is not 0, it is the size of a stored element, which convert() makes one of `type`.
  std::size_t unusual_bytes;
  bool is_boolean;
  bool is_netcdf;
  int rank;
  const std::uint64_t* shape;
  const StoreAxis* axes;       ///< May be null.
  const std::uint64_t* chunk;  ///< Null if it has no chunks.
  std::uint64_t offset;        ///< Where its elements lie in the file as one run, or 0.
  bool has_checksum;
  /// Whether locate_chunk() works. Only then do the filters apply.
  bool locates_chunks;
  const StoreFilter* filters;
  int filter_count;
  std::uint8_t fill[8];  ///< The stored element of a chunk or a virtual part that has no data.
  /// A virtual array is read through its mappings alone.
  bool is_virtual;
  const StoreMapping* mappings;
  std::size_t mapping_count;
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
  /// In C order. Only a store that has convert() gives another type than the one that it listed.
  bool (*read_box)(void* file, const char* key, StoreBox box, StoreType type, void* to,
                   const Host* host);
  /// Converts stored elements in place. The memory must have room for the larger of the two types.
  bool (*convert)(void* file, const char* key, StoreType type, void* elements, std::size_t count,
                  const Host* host);
  /// For the chunk that begins at the box's start.
  bool (*locate_chunk)(void* file, const char* key, StoreBox box, ChunkPlace* place,
                       const Host* host);
  /// Counts the chunks that were written. Null where the format stores every chunk.
  bool (*count_chunks)(void* file, const char* key, std::uint64_t* count, const Host* host);
  /// For arrays that have a checksum.
  bool (*verify)(void* file, const char* key, const Host* host);
};

/// Such a module's one symbol, which is a Store. Its number changes with this file.
#define GRAYHOUND_MODULE_STORE grayhound_store_4

}  // namespace grayhound::io::module
