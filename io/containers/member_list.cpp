#include "io/containers/member_list.hpp"

#include <fmt/core.h>

#include "io/text.hpp"

namespace grayhound::io {
namespace {

std::string relative_name(std::string_view name) {
  std::vector<std::string> parts = split(name, '/');
  std::erase_if(parts, [](const std::string& part) { return part.empty() || part == "."; });
  return parts.empty() ? "_" : joined(parts, "/");
}

}  // namespace

void MemberList::place(Member& member) const {
  member.container = container_;
  member.is_sequential = is_sequential_;
  member.holder = holder_;
}

void MemberList::add(std::string_view name, Member member, std::uint64_t end) {
  if (entries_.size() == kMostMembers) {
    throw FileError(
        fmt::format("it has more than the limit of {} members", with_commas(kMostMembers)));
  }
  place(member);
  entries_.push_back({relative_name(name), std::move(member), end});
}

void MemberList::add_hard_link(std::string_view name, std::string_view target, std::uint64_t end) {
  for (; indexed_ < entries_.size(); ++indexed_) index_[entries_[indexed_].name] = indexed_;
  const auto found = index_.find(relative_name(target));
  if (found == index_.end()) {
    return add(name,
               {.error = fmt::format("it is a hard link to {}, which its archive lacks", target)},
               end);
  }
  Member member = entries_[found->second].member;
  if (is_sequential_) {
    if (!link_targets_) link_targets_ = std::make_shared<Gathering>();
    link_targets_->parts.push_back({member.offset, member.packed_size});
    member.gathering = link_targets_;
  }
  add(name, std::move(member), end);
}

void MemberList::clear() {
  entries_.clear();
  index_.clear();
  indexed_ = 0;
}

void MemberList::keep_first_as_whole() {
  entries_.resize(1);
  entries_.front().name.clear();
}

void MemberList::account_for(const StreamError& error) {
  const auto is_unchecked = [&](const Entry& entry) { return entry.end > error.checked_bytes; };
  if (!error.is_cut) std::erase_if(entries_, is_unchecked);
  for (Entry& entry : entries_) entry.member.checksum_is_lost = is_unchecked(entry);
}

void MemberList::send_to(const MemberSink& sink) {
  for (; !entries_.empty(); entries_.pop_front())
    sink(std::move(entries_.front().name), std::move(entries_.front().member));
  clear();
}

}  // namespace grayhound::io
