#pragma once

#include "io/containers/variables.hpp"
#include "io/modules/library.hpp"

// The containers that a module's library reads: HDF5 and FITS.
namespace grayhound::io::module {

/// Hands what was whole to `take`, and then throws any failure.
void list_store(Library library, ContainerFile& file,
                const std::function<void(std::vector<Variable>)>& take);

/// The elements of an array that list_store() has found.
std::unique_ptr<ByteSource> open_stored_array(Library library, ContainerFile& file,
                                              const Member& member, const ReadOptions& options);

}  // namespace grayhound::io::module
