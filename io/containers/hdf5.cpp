#include "io/modules/store.hpp"

// HDF5, and NetCDF 4, which is HDF5 with conventions.
namespace grayhound::io {
namespace {

/// The signature may follow a block of the user's own bytes.
bool is_hdf5(Bytes head) {
  return std::ranges::any_of(std::array{0, 512, 1024, 2048}, [&](std::size_t offset) {
    return has_at(head, offset, "\x89HDF\r\n\x1a\n");
  });
}

}  // namespace

extern const Container kHdf5{
    .name = "HDF5",
    .extensions = " h5 hdf5 he5 nc4 ",
    .holds = Container::Holds::variables,
    .recognise = is_hdf5,
    .list =
        [](ContainerFile& file, Input&, MemberList& members) {
          module::list_store(module::Library::hdf5, file, members, list_cf_variables);
        },
    .open =
        [](ContainerFile& file, const Member& member, const ReadOptions& options) {
          return module::open_stored_array(module::Library::hdf5, file, member, options);
        },
};

}  // namespace grayhound::io
