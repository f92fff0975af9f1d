#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <unordered_map>

#include "io/containers/member.hpp"

namespace grayhound::io {

/// Real files stay far below this. It keeps a damaged one from taking all memory.
inline constexpr std::uint64_t kMostMembers = 10'000'000;

/// Takes each member with its path in the container.
using MemberSink = std::function<void(std::string name, Member)>;

/// The members that a listing has found. They wait here until the container's end, because only the
/// checksum there says whether they count.
class MemberList {
 public:
  /// `container` is the row in the table of containers, and the others are as in Member.
  MemberList(std::size_t container, bool is_sequential, std::shared_ptr<const Source> holder)
      : container_(container), is_sequential_(is_sequential), holder_(std::move(holder)) {}

  /// Tells a member which container it lies in. add() does this too.
  void place(Member& member) const;

  /// The member and its header lie in the first `end` bytes of the decompressed container.
  void add(std::string_view name, Member member,
           std::uint64_t end = std::numeric_limits<std::uint64_t>::max());
  /// The link gets the data that `target` would have at this point of unpacking.
  void add_hard_link(std::string_view name, std::string_view target, std::uint64_t end);
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  void clear();
  /// The container is one array, which was added first. It gets an empty name, and the rest goes.
  void keep_first_as_whole();

  /// Drops the members that a wrong checksum covers, or marks those whose checksum was cut off.
  void account_for(const StreamError& error);
  /// Leaves the list empty.
  void send_to(const MemberSink& sink);

 private:
  struct Entry {
    std::string name;
    Member member;
    std::uint64_t end;
  };

  std::uint8_t container_;
  bool is_sequential_;
  std::shared_ptr<const Source> holder_;
  std::shared_ptr<Gathering> link_targets_;
  std::deque<Entry> entries_;
  /// It covers the first `indexed_` entries. Only a hard link brings it up to date.
  std::unordered_map<std::string, std::size_t> index_;
  std::size_t indexed_ = 0;
};

}  // namespace grayhound::io
