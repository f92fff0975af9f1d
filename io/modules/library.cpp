#include "io/modules/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <array>
#include <filesystem>
#include <mutex>

#include "core/error.hpp"

namespace grayhound::io::module {
namespace {

struct Names {
  std::string_view file, user, library, package;
};

// In the order of Library.
constexpr std::array kNames{
    Names{"opencv.so", "this format", "OpenCV", "libopencv-imgcodecs-dev"},
    Names{"openexr.so", "this format", "OpenEXR", "libopenexr-dev"},
    Names{"openjpeg.so", "this format", "OpenJPEG", "libopenjp2-7-dev"},
    Names{"hevc.so", "HEIC", "HEVC", "libde265-dev"},
    Names{"avif.so", "AVIF", "libavif", "libavif-dev, libdav1d-dev"},
    Names{"jxl.so", "JPEG XL", "libjxl", "libjxl-dev"},
    Names{"lcms.so", "--icc", "Little CMS", "liblcms2-dev"},
    Names{"hdf5.so", "this format", "HDF5", "libhdf5-dev"},
    Names{"cfitsio.so", "FITS", "CFITSIO", "libcfitsio-dev"},
    Names{"jbig.so", "JBIG compression", "JBIG-KIT", "libjbig-dev"},
    Names{"dcmtk.so", "DICOM", "DCMTK", "libdcmtk-dev"},
    Names{"dcmjpeg.so", "lossless or 12-bit JPEG in DICOM", "DCMTK JPEG", "libdcmtk-dev"},
    Names{"charls.so", "JPEG-LS", "CharLS", "libcharls-dev"},
};

/// The modules lie in the same place beside bin/ and lib/, in the build folder and in every
/// installation. Python's extension has a folder of its own.
std::filesystem::path find_module_folder() {
  Dl_info object{};
  link_map* entry = nullptr;
  const bool is_found =
      ::dladdr1(&kNames, &object, reinterpret_cast<void**>(&entry), RTLD_DL_LINKMAP) != 0;
  // The loader has no name for the program itself.
  const bool is_library = is_found && entry->l_name[0] != '\0';
  std::error_code ignored;
  const auto file = is_library ? std::filesystem::weakly_canonical(entry->l_name, ignored)
                               : std::filesystem::read_symlink("/proc/self/exe", ignored);
  if (file.filename().string().starts_with("_core.")) return file.parent_path() / "codecs";
  return file.parent_path().parent_path() / GRAYHOUND_MODULE_FOLDER;
}

}  // namespace

const void* load_symbol(Library library, const char* symbol) {
  struct Slot {
    std::once_flag tried;
    const void* address = nullptr;
    std::string reason;
  };
  static std::array<Slot, kNames.size()> slots;
  const Names& names = kNames.at(static_cast<std::size_t>(library));
  Slot& slot = slots.at(static_cast<std::size_t>(library));
  std::call_once(slot.tried, [&] {
    const auto path = find_module_folder() / names.file;
    // It stays loaded for good: a library's threads and destructors outlive any owner.
    void* const handle = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle != nullptr) slot.address = ::dlsym(handle, symbol);
    const char* const reason = slot.address == nullptr ? ::dlerror() : nullptr;
    if (reason != nullptr) slot.reason = reason;
  });
  if (slot.address == nullptr) {
    throw FileError(fmt::format(
        "{} needs the {} module, which does not load: {}; install {} or what grayhound's package "
        "recommends, and build again if the module itself is missing",
        names.user, names.library, slot.reason, names.package));
  }
  return slot.address;
}

}  // namespace grayhound::io::module
