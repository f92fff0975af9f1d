#include "io/file/ownership.hpp"

#include <linux/limits.h>
#include <sys/xattr.h>

#include <cerrno>

#include "core/error.hpp"
#include "io/text.hpp"

namespace grayhound::io {
namespace {

void copy_attributes(const std::string& path, const Descriptor& file) {
  const ssize_t needed = ::listxattr(path.c_str(), nullptr, 0);
  if (needed == 0 || (needed < 0 && errno == ENOTSUP)) return;
  std::string names(XATTR_LIST_MAX, '\0');
  const ssize_t listed = ::listxattr(path.c_str(), names.data(), names.size());
  if (listed < 0) throw_errno("cannot list its extended attributes");
  names.resize(listed);
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const std::string& name : split(names, '\0')) {
    // The system sets the others itself, such as security labels.
    if (!name.starts_with("user.") && name != "system.posix_acl_access") continue;
    const ssize_t size = ::getxattr(path.c_str(), name.c_str(), value.data(), value.size());
    if (size < 0 || ::fsetxattr(file.get(), name.c_str(), value.data(), size, 0) != 0)
      throw_errno("cannot keep its extended attribute " + name);
  }
}

}  // namespace

void pass_on_ownership(const std::string& path, const struct stat& status, const Descriptor& file,
                       bool strict) {
  if (strict) copy_attributes(path, file);
  // Only root may give a file away, and some file systems have neither owners nor modes.
  if (::fchown(file.get(), status.st_uid, status.st_gid) != 0) {
    [[maybe_unused]] const int kept = ::fchown(file.get(), ~uid_t{0}, status.st_gid);
  }
  if (::fchmod(file.get(), status.st_mode & 07777) != 0 && errno != EPERM && errno != ENOTSUP)
    throw_errno("cannot keep the permissions");
  if (!strict) return;
  struct stat made{};
  if (::fstat(file.get(), &made) != 0) throw_errno("cannot keep its owner");
  if (made.st_uid != status.st_uid || made.st_gid != status.st_gid)
    throw FileError("--in-place cannot keep its owner and group; run as its owner, or use -o");
}

}  // namespace grayhound::io
