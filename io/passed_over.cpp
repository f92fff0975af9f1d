#include "io/passed_over.hpp"

#include <array>
#include <vector>

#include "io/file/path.hpp"
#include "io/text.hpp"

namespace grayhound::io {
namespace {

struct Kind {
  std::string_view noun;
  std::string_view extensions;  ///< Each between spaces.
};

constexpr std::array kKinds{
    Kind{"camera raw file",
         " 3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf "
         "srw x3f "},
    Kind{"video", " 3gp avi m2ts m4v mkv mov mp4 mpg mts webm "},
    Kind{"PDF document", " pdf "},
    Kind{"vector drawing", " ai eps svg "},
    Kind{"JPEG XR image", " hdp jxr wdp "},
    Kind{"image editor's document", " kra psb xcf "},
    Kind{"microscope image", " czi lif nd2 "},
    Kind{"other picture", " dds dpx ico pcx qoi sgi "},
};

}  // namespace

std::string unread_pictures(std::span<const std::string> paths) {
  std::array<std::uint64_t, kKinds.size()> counts{};
  for (const std::string& path : paths) {
    const std::string word = ' ' + extension_of(path) + ' ';
    for (std::size_t i = 0; i < kKinds.size(); ++i)
      counts[i] += kKinds[i].extensions.find(word) != std::string_view::npos ? 1 : 0;
  }
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < kKinds.size(); ++i) {
    if (counts[i] > 0) parts.push_back(counted(counts[i], kKinds[i].noun));
  }
  return parts.empty() ? "" : " (not read: " + joined(parts, ", ") + ")";
}

}  // namespace grayhound::io
