#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "app/options.hpp"
#include "engine/plan/plan.hpp"
#include "engine/run/outcome.hpp"

// Plans and outcomes as bytes, between ranks that run the same program. Never stored.
namespace grayhound::app::wire {

template <class T>
void fields(auto& archive, std::shared_ptr<const T>& pointer) {
  bool present = pointer != nullptr;
  archive(present);
  if (!present) return;
  T value = pointer ? *pointer : T{};
  archive(value);
  if (!pointer) pointer = std::make_shared<T>(std::move(value));
}

/// All the hard links of a run share one list, so only the first of them carries it.
void fields(auto& archive, io::LinkTargets& targets) {
  bool is_repeated = targets && targets == archive.last_targets;
  archive(is_repeated);
  if (is_repeated) {
    targets = archive.last_targets;
    return;
  }
  fields<std::vector<io::Extent>>(archive, targets);
  if (targets) archive.last_targets = targets;
}

void fields(auto& archive, Job& job) {
  archive(job.source, job.is_copied, job.is_named, job.continues_sample, job.output,
          job.mirrored_from, job.status, job.error);
}

void fields(auto& archive, Plan& plan) {
  archive(plan.jobs, plan.passed_over, plan.batch, plan.into_folder, plan.into_archive,
          plan.unopened_containers);
}

void fields(auto& archive, Tally& tally) {
  archive(tally.counts, tally.sum, tally.moments, tally.origin);
}

void fields(auto& archive, GrayImage& image) {
  archive(image.format, image.width, image.height, image.type, image.is_unchanged);
}

void fields(auto& archive, Outcome& outcome) {
  archive(outcome.status, outcome.tally, outcome.notes, outcome.record, outcome.error,
          outcome.failed_output, outcome.decoded_on_gpu, outcome.left_out, outcome.image,
          outcome.unchecked);
}

/// Walks values, and moves each plain one with Self::transfer().
template <class Self>
class Archive {
 public:
  void operator()(auto&... values) { (visit(values), ...); }

  io::LinkTargets last_targets;

 private:
  template <class T>
  void visit(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      static_cast<Self*>(this)->transfer(&value, sizeof value);
    } else if constexpr (requires { value.resize(0); }) {
      std::size_t size = value.size();
      visit(size);
      value.resize(size);
      for (auto& element : value) visit(element);
    } else if constexpr (requires { value.fields(*this); }) {
      value.fields(*this);
    } else {
      fields(*this, value);
    }
  }

  Archive() = default;
  friend Self;
};

struct Writer : Archive<Writer> {
  Writer() = default;
  void transfer(const void* from, std::size_t size) {
    bytes.append(static_cast<const char*>(from), size);
  }

  std::string bytes;
};

struct Reader : Archive<Reader> {
  explicit Reader(std::string_view bytes) : rest(bytes) {}

  void transfer(void* to, std::size_t size) {
    if (size > rest.size()) throw std::runtime_error("the ranks do not run the same program");
    std::memcpy(to, rest.data(), size);
    rest.remove_prefix(size);
  }

  std::string_view rest;
};

}  // namespace grayhound::app::wire
