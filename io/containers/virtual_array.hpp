#pragma once

#include <functional>

#include "io/containers/stored_array.hpp"

namespace grayhound::io {

/// Opens a source of a virtual array, so that it gives that array's type. It must be thread-safe.
using OpenSource = std::function<std::unique_ptr<ChunkedArray>(std::shared_ptr<const StoredArray>)>;

/// Reads an array that is put together from parts of others. `header` has the type that is wanted,
/// and `fill` is one element of that type.
std::unique_ptr<ChunkedArray> open_virtual_array(std::shared_ptr<const StoredArray> array,
                                                 const ArrayHeader& header, ByteVector fill,
                                                 OpenSource open_source);

}  // namespace grayhound::io
