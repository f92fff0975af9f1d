#pragma once

#include <exception>
#include <functional>

#include "io/file/output.hpp"
#include "io/modules/interface.hpp"

namespace grayhound::io::module {

/// Serves one call into a module, and keeps what its callbacks throw from crossing that.
class Call {
 public:
  std::function<void*(const Raster&)> allocate;
  Output* output = nullptr;

  const Host host{
      .context = this,
      .allocate = [](void* context, const Raster* raster) -> void* {
        void* memory = nullptr;
        shield(context, [&](Call& call) { memory = call.allocate(*raster); });
        return memory;
      },
      .write_at =
          [](void* context, std::uint64_t offset, const void* data, std::size_t size) {
            return shield(context, [&](Call& call) { call.output->write_at(offset, data, size); });
          },
      .fail = [](void* context,
                 const char* cause) { shield(context, [&](Call&) { throw FileError(cause); }); },
  };

  /// A library may pass over a failed callback, so that counts whatever the module returned.
  void finish(bool succeeded) const {
    if (failure_) std::rethrow_exception(failure_);
    if (!succeeded) throw FileError("its codec fails, and gives no reason");
  }

 protected:
  static bool shield(void* context, const std::function<void(Call&)>& action) noexcept {
    Call& call = *static_cast<Call*>(context);
    try {
      if (!call.failure_) action(call);
    } catch (...) {
      call.failure_ = std::current_exception();
    }
    return !call.failure_;
  }

 private:
  std::exception_ptr failure_;
};

}  // namespace grayhound::io::module
