#include "io/formats/heif/sequence.hpp"

namespace grayhound::io::heif {
namespace {

/// Follows a path of nested boxes.
std::optional<Bytes> box_at(Bytes parent, std::initializer_list<std::string_view> path) {
  for (const std::string_view type : path) {
    const std::vector<IsoBox> children = boxes_in(parent);
    const auto found = std::ranges::find(children, type, &IsoBox::type);
    if (found == children.end()) return std::nullopt;
    parent = found->data;
  }
  return parent;
}

BoxFields required_box(Bytes parent, std::string_view type) {
  const auto data = box_at(parent, {type});
  if (!data) throw_damaged("a track has no '" + std::string(type) + "' box");
  return BoxFields(*data);
}

struct Track {
  /// It has the number and the references of the track.
  Item first_frame;
  std::uint64_t frames = 0;
};

void read_sample_entry(Bytes entry, Item& frame) {
  // These are the offsets in a VisualSampleEntry of ISO/IEC 14496-12.
  constexpr std::size_t kWidth = 24, kBoxes = 78;
  BoxFields fields(entry);
  fields.bytes(kWidth);
  frame.size = Size{fields.number(2), fields.number(2)};
  fields.bytes(kBoxes - kWidth - 4);
  frame.properties = boxes_in(fields.rest());
}

void read_first_sample(Bytes table, Bytes file, Track& track) {
  BoxFields sizes = required_box(table, "stsz");
  sizes.version();
  const std::uint32_t common_size = sizes.number(4);
  track.frames = sizes.number(4);
  const bool is_wide = box_at(table, {"co64"}).has_value();
  BoxFields chunks = required_box(table, is_wide ? "co64" : "stco");
  chunks.version();
  if (track.frames == 0 || chunks.number(4) == 0) return;
  const std::uint64_t offset = chunks.wide(is_wide ? 8 : 4);
  track.first_frame.extents = {
      slice(file, offset, common_size != 0 ? common_size : sizes.number(4))};
}

/// Nothing unless the track has AV1 frames.
std::optional<Track> read_track(Bytes box, Bytes file) {
  const auto table = box_at(box, {"mdia", "minf", "stbl"});
  if (!table) return std::nullopt;
  BoxFields descriptions = required_box(*table, "stsd");
  descriptions.bytes(8);
  const auto entry = box_at(descriptions.rest(), {"av01"});
  if (!entry) return std::nullopt;

  BoxFields header = required_box(box, "tkhd");
  header.bytes(header.version() == 0 ? 8 : 16);
  Track track{.first_frame = {.id = header.number(4), .type = "av01"}};
  read_sample_entry(*entry, track.first_frame);
  read_first_sample(*table, file, track);
  if (track.first_frame.extents.empty()) return std::nullopt;
  for (const auto& [type, data] : boxes_in(box_at(box, {"tref"}).value_or(Bytes{}))) {
    for (BoxFields ids(data); !ids.rest().empty();)
      track.first_frame.references[type].push_back(ids.number(4));
  }
  return track;
}

bool is_alpha_track(const Item& track, std::uint32_t colour) {
  if (!track.refers_to("auxl", colour)) return false;
  // Early versions of libavif did not name the type of an alpha track.
  const auto type = track.property("auxi");
  if (!type) return true;
  BoxFields fields(*type);
  fields.version();
  return is_alpha(fields.text());
}

}  // namespace

std::optional<Sequence> sequence_in(const Container& container, Bytes file) {
  const auto movie = std::ranges::find(container.other_boxes, "moov", &IsoBox::type);
  if (movie == container.other_boxes.end()) return std::nullopt;
  std::vector<Track> tracks;
  for (const auto& [type, data] : boxes_in(movie->data)) {
    if (type != "trak") continue;
    if (auto track = read_track(data, file)) tracks.push_back(std::move(*track));
  }
  const auto colour = std::ranges::find_if(tracks, [](const Track& track) {
    return track.first_frame.targets("auxl").empty() && track.first_frame.targets("thmb").empty();
  });
  if (colour == tracks.end()) return std::nullopt;

  Item frame = colour->first_frame;
  // Some writers give the orientation and the crop only to the still image.
  const Item* const still = container.primary();
  if (still != nullptr && frame.transforms().empty())
    std::ranges::copy(still->transforms(), std::back_inserter(frame.properties));
  Sequence sequence{.image = frame.id, .frames = colour->frames};
  const auto alpha = std::ranges::find_if(
      tracks, [&](const Track& track) { return is_alpha_track(track.first_frame, frame.id); });
  if (alpha != tracks.end()) {
    frame.alpha = alpha->first_frame.id;
    if (frame.alpha == frame.id) throw_damaged("two tracks have the same number");
    sequence.items.emplace(alpha->first_frame.id, alpha->first_frame);
  }
  sequence.items.emplace(frame.id, frame);
  return sequence;
}

}  // namespace grayhound::io::heif
