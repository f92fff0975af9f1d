#include "io/file/letter_case.hpp"

#include <fmt/core.h>

#include <clocale>
#include <cwctype>
#include <random>

#include "core/handle.hpp"
#include "io/file/part_file.hpp"
#include "io/file/path.hpp"
#include "io/text.hpp"

namespace grayhound::io {

std::string case_folded(const std::string& name) {
  std::string folded;
  // A name need not be UTF-8, and this escapes the bytes that are not.
  for (const char32_t letter : characters_of(printable(name))) {
    if (letter < 0x80) {
      folded += static_cast<char>(letter);
      continue;
    }
    static const Handle<locale_t, ::freelocale> unicode(
        ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr));
    if (!unicode) throw_errno("cannot load the locale C.UTF-8");
    folded += fmt::format("\\{:x};", ::towupper_l(letter, unicode.get()));
  }
  return lower_case(std::move(folded));
}

bool ignores_letter_case(std::string folder) try {
  while (folder.size() > 1 && status_of(folder).kind != FileStatus::Kind::folder)
    folder = folder_of(folder);
  // The number keeps processes that share the folder from each other's file.
  PartFile probe(join_path(folder, std::to_string(std::random_device()())));
  const Descriptor file = probe.create();
  const std::string other_spelling = probe.path().substr(0, probe.path().rfind('.')) + ".PART";
  return status_of(other_spelling).kind == FileStatus::Kind::file;
} catch (const FileError&) {
  return false;
}

}  // namespace grayhound::io
