#include <algorithm>
#include <deque>
#include <unordered_map>

#include "engine/plan/steps.hpp"
#include "io/containers/shared_stream.hpp"

// A compressed tar can only be read forwards, so each step back costs a pass from its start, and so
// does each return to one that has been closed meanwhile. A shuffled list would take quadratic
// time. This follows the jobs in order, and finds the members for which that would happen.
namespace grayhound::engine {
namespace {

// A few more passes are cheaper than a copy of much of the archive.
constexpr std::size_t kMostExtraPasses = 2;

class ReadingOrder {
 public:
  void read(const io::Source& source) {
    if (!source.member) return;
    const io::Member& member = *source.member;
    Visits& visits = containers_[std::string_view(source.name).substr(0, source.container_length)];
    const bool is_open = std::erase(open_, &visits) > 0;
    if (member.holder && !is_open) {
      read(*member.holder);
    } else {
      keep_open(member.holder.get());
    }
    open_.push_front(&visits);
    if (open_.size() > io::ContainerFile::kMostOpen) open_.pop_back();
    if (!member.is_sequential || member.packed_size == 0) return;

    const bool was_closed = visits.has_begun && !is_open;
    if (was_closed || member.offset + io::SharedStream::kReachBytes < visits.latest)
      ++visits.passes;
    visits.was_closed = visits.was_closed || was_closed;
    if (visits.was_closed || member.offset + io::SharedStream::kReachBytes < visits.furthest)
      visits.scattered.push_back(&member);
    visits.has_begun = true;
    visits.latest = member.offset + member.packed_size;
    visits.furthest = std::max(visits.furthest, visits.latest);
  }

  void gather() const {
    for (const auto& [name, visits] : containers_) {
      if (visits.passes <= kMostExtraPasses) continue;
      const auto gathering = std::make_shared<io::Gathering>();
      for (const io::Member* const member : visits.scattered) {
        if (member->gathering) continue;
        gathering->parts.push_back({member->offset, member->packed_size});
        // The plan has made these members, and no job has started yet.
        const_cast<io::Member*>(member)->gathering = gathering;
      }
    }
  }

 private:
  struct Visits {
    bool has_begun = false, was_closed = false;
    std::uint64_t latest = 0, furthest = 0;
    std::size_t passes = 0;
    std::vector<const io::Member*> scattered;
  };

  /// An open container keeps open all those that it lies in.
  void keep_open(const io::Source* holder) {
    for (; holder != nullptr; holder = holder->member->holder.get()) {
      Visits* const outer =
          &containers_[std::string_view(holder->name).substr(0, holder->container_length)];
      std::erase(open_, outer);
      open_.push_front(outer);
    }
  }

  std::unordered_map<std::string_view, Visits> containers_;
  std::deque<Visits*> open_;
};

}  // namespace

void gather_scattered(Plan& plan) {
  ReadingOrder order;
  for (const Job& job : plan.jobs) order.read(job.source);
  order.gather();
}

}  // namespace grayhound::engine
