#include <deque>
#include <limits>

#include "io/file/path.hpp"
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

/// Gives the arrays the further names that links make for them or for their groups. The listing has
/// each array under its first name, so that none is lost where this stops early.
class LinkNames {
 public:
  explicit LinkNames(const std::vector<Variable>& variables) {
    for (const Variable& variable : variables) {
      if (variable.is_bare_dimension()) continue;
      targets_[variable.name] = variable.same_as;
      if (variable.same_as) links_.push_back({variable.name, variable.name, nullptr});
    }
  }

  /// The names with the fewest links come first.
  void add_to(MemberList& members) {
    // NOLINTNEXTLINE(modernize-loop-convert): the links of a linked group join the queue.
    for (std::size_t i = 0; i < links_.size(); ++i) {
      const Link& link = links_[i];
      const std::string target = targets_[link.own_name].value_or("");
      if (targets_.contains(target)) {
        members.add_hard_link(link.name, target, kAnywhere);
      } else if (!closes_loop(link, target)) {
        add_group(link, target + '/', members);
      }
    }
  }

 private:
  static constexpr std::uint64_t kAnywhere = std::numeric_limits<std::uint64_t>::max();
  // Groups that link to each other can give an array more names than any memory holds.
  static constexpr std::size_t kMostNamesInGroups = 100'000;

  struct Link {
    std::string name;
    std::string own_name;  ///< The listing has it under this name.
    const Link* outer;     ///< The link to a group through which it was reached, if any.
  };

  /// Whether the group holds this link, or one on the way to it.
  static bool closes_loop(const Link& link, const std::string& group) {
    return group.empty() || link.own_name.starts_with(group + '/') ||
           (link.outer != nullptr && closes_loop(*link.outer, group));
  }

  void add_group(const Link& link, const std::string& prefix, MemberList& members) {
    if (names_in_groups_ > kMostNamesInGroups) {
      return members.add(
          link.name,
          {.kind = Member::Kind::other,
           .error = "links to groups give more than the limit of 100,000 names; name " + prefix});
    }
    auto entry = targets_.lower_bound(prefix);
    for (; entry != targets_.end() && entry->first.starts_with(prefix); ++entry) {
      const auto& [own_name, target] = *entry;
      const std::string name = link.name + '/' + own_name.substr(prefix.size());
      ++names_in_groups_;
      if (target) {
        links_.push_back({name, own_name, &link});
      } else {
        members.add_hard_link(name, own_name, kAnywhere);
      }
    }
  }

  /// This has every name of the listing, and for a link the first name of its target.
  std::map<std::string, std::optional<std::string>> targets_;
  std::deque<Link> links_;
  std::size_t names_in_groups_ = 0;
};

/// Before version 4.4.1, netCDF-C left no mark on a file but the attributes of its dimensions.
bool is_old_netcdf(const std::string& path, const std::vector<Variable>& variables) {
  const std::string extension = extension_of(inner_name(path));
  return extension == "nc" || extension == "nc4" ||
         std::ranges::any_of(variables, [](const Variable& variable) {
           return variable.array.file.empty() &&
                  (variable.number("_Netcdf4Dimid") || variable.is_bare_dimension());
         });
}

void list_hdf5(ContainerFile& file, Input& /*stream*/, MemberList& members) {
  module::list_store(module::Library::hdf5, file, [&](std::vector<Variable> variables) {
    LinkNames links(variables);
    std::erase_if(variables, [](const Variable& variable) { return variable.same_as.has_value(); });
    if (is_old_netcdf(file.path(), variables)) {
      for (Variable& variable : variables)
        variable.is_netcdf = variable.is_netcdf || variable.array.file.empty();
    }
    list_cf_variables(std::move(variables), members);
    links.add_to(members);
  });
}

}  // namespace

extern const Container kHdf5{
    .name = "HDF5",
    .extensions = " h5 hdf5 he5 nc4 ",
    .holds = Container::Holds::variables,
    .recognise = is_hdf5,
    .list = list_hdf5,
    .open =
        [](ContainerFile& file, const Member& member, const ReadOptions& options) {
          return module::open_stored_array(module::Library::hdf5, file, member, options);
        },
};

}  // namespace grayhound::io
