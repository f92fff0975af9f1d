// Makes libhdf5's errors exceptions, and gives its identifiers an owner.
#pragma once

#include <hdf5.h>

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

namespace grayhound::io::module::hdf5 {

using Extents = std::array<hsize_t, H5S_MAX_RANK>;

/// The deepest cause on the library's stack of errors.
inline std::string last_error() {
  std::array<char, 200> cause{};
  const auto keep = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc != nullptr)
      std::string_view(error->desc).copy(static_cast<char*>(text), 199);
    return herr_t{0};
  };
  static_cast<void>(H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep, cause.data()));
  return cause.data();
}

template <class Status>
Status check(Status status) {
  if (status >= 0) return status;
  std::string cause = last_error();
  if (cause == "bad version number for layout message")
    cause += "; it is damaged, or needs a later libhdf5 than " H5_PACKAGE_VERSION;
  throw std::runtime_error("libhdf5 cannot read it: " + cause);
}

class Id {
 public:
  explicit Id(hid_t id) : id_(check(id)) {}
  Id(const Id&) = delete;
  Id& operator=(const Id&) = delete;
  ~Id() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

}  // namespace grayhound::io::module::hdf5
