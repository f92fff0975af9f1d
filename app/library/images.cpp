// Finds the images that sources stand for. The plan looks at every file first, which would take
// longer than a GPU takes to decode it. So a file that has the name of an image goes round the
// plan, and is first touched by the worker that reads it.
#include <fmt/core.h>

#include <algorithm>

#include "app/library/catalogue.hpp"
#include "app/library/library.hpp"
#include "engine/load/fork_gate.hpp"
#include "engine/plan/steps.hpp"
#include "io/file/path.hpp"

namespace grayhound {
namespace app {
namespace {

using Place = files::Source::Place;

/// Gives nothing for a source that only the plan can understand.
std::optional<Place> place_by_name(const files::Source& source) {
  if (source.place) return *source.place;
  if (source.contents) return Place{{.name = source.name, .contents = source.contents}};
  const io::Format* const named = io::format_of_extension(io::extension_of(source.name));
  if (named == nullptr) return std::nullopt;
  if (may_be_in_archive(source.name)) {
    // The plan words the error of a damaged archive.
    FoundMember member = find_member(source.name);
    if (!member.source || member.is_in_damaged_archive) return std::nullopt;
    return Place{std::move(*member.source)};
  }
  // A science file may have a variable whose name ends like an array's file.
  if (named->array && io::status_of(source.name).kind != io::FileStatus::Kind::file)
    return std::nullopt;
  return Place{{source.name}};
}

/// As for hist, a container's arrays count only if it holds no images, so that labels are left out.
std::vector<Place> places_by_plan(const files::Source& source, const files::ReadOptions& options) {
  Request request = library_options(Command::gray, options.options, {});
  request.command = Command::hist;
  request.per_file = true;
  add_inputs({&source, 1}, request);
  ThreadPool pool(1);
  std::vector<Place> places;
  Plan plan = make_library_plan(request, pool);
  for (Job& job : plan.jobs) {
    const auto is_label = [&](const std::string& extension) {
      return !job.is_named && job.source.name.ends_with('.' + extension);
    };
    if (std::ranges::none_of(options.labels, is_label))
      places.push_back({std::move(job.source), std::move(job.error)});
  }
  if (!places.empty()) places.front().note = passed_over_note(plan);
  return places;
}

/// As in WebDataset, a label's name agrees with its image's up to the first dot. An image that goes
/// on with a number, as cat.0.jpg does, may have a label of its own.
void find_labels(std::span<const std::string> extensions, Place& place) {
  const std::string& name = place.source.name;
  const std::size_t base = name.rfind('/') + 1;
  const std::string stems[] = {name.substr(0, std::max(name.rfind('.'), base)),
                               name.substr(0, name.find('.', base))};
  place.labels.resize(extensions.size());
  for (std::size_t i = 0; i < extensions.size() && !place.source.contents; ++i) {
    io::Source& label = place.labels[i];
    bool may_be_lost = false;
    for (const std::string& stem : stems) {
      const std::string path = stem + '.' + extensions[i];
      if (place.source.member) {
        const FoundMember member = find_member(path);
        label = member.source.value_or(io::Source{});
        may_be_lost = member.is_in_damaged_archive;
      } else if (io::status_of(path).kind == io::FileStatus::Kind::file) {
        label = {path};
      }
      if (!label.name.empty() || stems[0] == stems[1]) break;
    }
    if (label.name.empty() && may_be_lost && place.error.empty())
      place.error = fmt::format("its archive is damaged, and has no .{} for it", extensions[i]);
  }
}

/// Lets members that are read out of order from a compressed archive come from one pass over it.
void gather_members(std::vector<Place>& places) {
  Plan plan;
  const auto add = [&](io::Source& source) {
    if (!source.member || !source.member->is_sequential) return;
    // The gathering is written into the member, which other listings share.
    const auto own = std::make_shared<io::Member>(*source.member);
    own->gathering = nullptr;
    source.member = own;
    plan.jobs.push_back({.source = source});
  };
  for (Place& place : places) {
    add(place.source);
    std::ranges::for_each(place.labels, add);
  }
  gather_scattered(plan);
}

}  // namespace

bool is_in_stream(const files::Source& source) {
  return source.place && source.place->source.member && source.place->source.member->is_sequential;
}

Place find_picture(const files::Source& source, const files::ReadOptions& options) {
  const ForkGate gate;
  std::optional<Place> place = place_by_name(source);
  if (!place) {
    const bool is_folder = io::status_of(source.name).kind == io::FileStatus::Kind::folder;
    if (is_folder && !io::is_zarr_folder(source.name))
      return {{source.name}, "it is a folder; name its files, or read it in batches"};
    std::vector<Place> places = places_by_plan(source, options);
    const auto failed =
        std::ranges::find_if(places, [](const Place& one) { return !one.error.empty(); });
    if (failed != places.end()) return std::move(*failed);
    if (places.empty()) return {{source.name}, "it holds no image"};
    if (places.size() > 1) {
      return {{source.name},
              fmt::format("it holds {} images; name one, such as {}, or read it in batches",
                          places.size(), places.front().source.name)};
    }
    place = std::move(places.front());
  }
  if (place->labels.size() != options.labels.size()) find_labels(options.labels, *place);
  return std::move(*place);
}

}  // namespace app

std::vector<files::Source> files::list_images(std::span<const Source> sources,
                                              const ReadOptions& options) {
  const engine::ForkGate gate;
  std::vector<Source> images;
  std::vector<app::Place> places;
  for (const Source& source : sources) {
    if (std::optional<app::Place> place = app::place_by_name(source)) {
      places.push_back(std::move(*place));
    } else {
      std::ranges::move(app::places_by_plan(source, options), std::back_inserter(places));
    }
    images.resize(places.size(), source);
  }
  for (app::Place& place : places) {
    if (place.labels.size() != options.labels.size()) app::find_labels(options.labels, place);
  }
  app::gather_members(places);
  for (std::size_t i = 0; i < images.size(); ++i) {
    images[i].name = places[i].source.name;
    images[i].place = std::make_shared<const app::Place>(std::move(places[i]));
  }
  return images;
}

}  // namespace grayhound
