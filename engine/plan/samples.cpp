#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "engine/plan/steps.hpp"
#include "io/file/path.hpp"

// A sample is an image with its labels. As in WebDataset, it is a run of files in one folder whose
// base names agree up to the first dot: 0001.jpg, 0001.cls and 0001.seg.png. Many data sets also
// number their images after a dot, so cat.0.jpg and cat.1.jpg are two samples.
namespace grayhound::engine {
namespace {

/// What stands for a job in its sample. An .npz file or a science file in an archive is one label.
const io::Source& file_of(const Job& job) {
  const auto& member = job.source.member;
  const bool is_in_label =
      member && member->holder && is_named_as_container_of_arrays(member->holder->name);
  return is_in_label ? *member->holder : job.source;
}

/// The names of tensors have dots for another reason, and so do those in an .npz file.
bool can_be_in_sample(const Plan& plan, const Job& job) {
  const io::Source& source = file_of(job);
  if (!source.member) return plan.into_archive && !job.is_failed_listing();
  return source.member->kind == io::Member::Kind::file &&
         io::extension_of(source.name.substr(0, source.container_length)) != "npz";
}

/// "pets/cat" for "pets/cat.0.jpg".
std::string_view stem_of(const Job& job) {
  const std::string_view name = file_of(job).name;
  return name.substr(0, name.find('.', name.rfind('/') + 1));
}

/// ".0" for "cat.0.jpg", ".10.30" for "cam.10.30.seg.png", and nothing for "cat.jpg".
std::string_view number_of(const Job& job) {
  const std::string_view rest = std::string_view(file_of(job).name).substr(stem_of(job).size());
  std::size_t size = 0;
  while (size < rest.size()) {
    const std::size_t end = std::min(rest.find_first_not_of("0123456789", size + 1), rest.size());
    if (end == size + 1 || (end < rest.size() && rest[end] != '.')) break;
    size = end;
  }
  return rest.substr(0, size);
}

/// `jobs` have one stem. A label goes with the image that has its number, or else with the image
/// that has no number, or else with its neighbour.
void mark_run(std::span<Job> jobs) {
  std::set<std::string_view> of_images;
  for (const Job& job : jobs) {
    if (!job.is_copied) of_images.insert(number_of(job));
  }
  std::optional<std::string_view> current;
  for (Job& job : jobs) {
    auto image = of_images.find(number_of(job));
    if (image == of_images.end()) image = of_images.find("");
    job.continues_sample = image == of_images.end() || !current || current == *image;
    if (image != of_images.end()) current = *image;
  }
  jobs.front().continues_sample = false;
}

}  // namespace

void mark_samples(Plan& plan) {
  const std::span<Job> jobs = plan.jobs;
  for (std::size_t first = 0, end = 1; first < jobs.size(); first = end++) {
    while (end < jobs.size() && stem_of(jobs[end]) == stem_of(jobs[first]) &&
           can_be_in_sample(plan, jobs[first]) && can_be_in_sample(plan, jobs[end])) {
      ++end;
    }
    if (end - first > 1) mark_run(jobs.subspan(first, end - first));
  }
}

std::size_t end_of_sample(const Plan& plan, std::size_t first) {
  std::size_t end = first + 1;
  while (end < plan.jobs.size() && plan.jobs[end].continues_sample) ++end;
  return end;
}

}  // namespace grayhound::engine
