#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include "engine/plan/plan.hpp"
#include "engine/run/outcome.hpp"

// Plans and outcomes as bytes, between ranks that run the same program. Never stored.
namespace grayhound::engine::wire {

/// An object that several pointers share is sent once, and is shared again when it arrives.
template <class T>
void fields(auto& archive, std::shared_ptr<const T>& pointer) {
  std::size_t number = 0;
  if (pointer)
    number = archive.numbers.try_emplace(pointer.get(), archive.shared.size() + 1).first->second;
  archive(number);
  if (number == 0) return;
  if (number <= archive.shared.size()) {
    pointer = std::static_pointer_cast<const T>(archive.shared[number - 1]);
    return;
  }
  if (!pointer) pointer = std::make_shared<T>();
  archive.shared.push_back(pointer);
  archive(const_cast<T&>(*pointer));
}

void fields(auto& archive, Job& job) {
  archive(job.source, job.is_copied, job.is_named, job.continues_sample, job.output,
          job.mirrored_from, job.status, job.error);
}

void fields(auto& archive, Plan& plan) {
  archive(plan.jobs, plan.passed_over, plan.batch, plan.into_folder, plan.into_archive,
          plan.into_stack, plan.unopened_containers);
}

void fields(auto& archive, Tally& tally) {
  archive(tally.counts, tally.sum, tally.moments, tally.origin, tally.left_out);
}

void fields(auto& archive, GrayImage& image) {
  archive(image.format, image.width, image.height, image.type, image.is_unchanged);
}

void fields(auto& archive, Outcome& outcome) {
  archive(outcome.status, outcome.tally, outcome.notes, outcome.record, outcome.sheet,
          outcome.error, outcome.failed_output, outcome.decoded_on_gpu, outcome.checked,
          outcome.image, outcome.unchecked);
}

/// Walks values, and moves each plain one with Self::transfer().
template <class Self>
class Archive {
 public:
  void operator()(auto&... values) { (visit(values), ...); }

  std::vector<std::shared_ptr<const void>> shared;
  std::unordered_map<const void*, std::size_t> numbers;

 private:
  template <class T>
  void visit(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      static_cast<Self*>(this)->transfer(&value, sizeof value);
    } else if constexpr (requires { value.resize(0); }) {
      std::size_t size = value.size();
      visit(size);
      value.resize(size);
      using Element = T::value_type;
      if constexpr (std::is_trivially_copyable_v<Element> && requires { value.data(); }) {
        if (size > 0) static_cast<Self*>(this)->transfer(value.data(), size * sizeof(Element));
      } else {
        for (auto& element : value) visit(element);
      }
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

}  // namespace grayhound::engine::wire
