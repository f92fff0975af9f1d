#pragma once

#include <string>

// FAT, exFAT, SMB shares and some folders of ext4 take A.png and a.png for one file.
namespace grayhound::io {

/// The same text for all names that differ only in the case of their letters, in any script.
std::string case_folded(const std::string& name);

/// Makes and removes a hidden file in the folder, or in the nearest one above it that exists, since
/// no system call tells. False if no file can be made there.
bool ignores_letter_case(std::string folder);

}  // namespace grayhound::io
