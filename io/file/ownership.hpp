#pragma once

#include <sys/stat.h>

#include <string>

#include "io/file/descriptor.hpp"

namespace grayhound::io {

/// Gives `file` the owner, group and permissions of the file at `path`, which it is to replace.
/// If `strict`, it gets the extended attributes and the ACL too, and FileError is thrown where
/// the system does not allow all that.
void pass_on_ownership(const std::string& path, const struct stat& status, const Descriptor& file,
                       bool strict);

}  // namespace grayhound::io
