#include "engine/measure/description.hpp"

#include "engine/measure/raw_data.hpp"
#include "io/array/array_reader.hpp"
#include "io/containers/container.hpp"

namespace grayhound::engine {

Description describe(const Request& request, const Job& job, io::Input& input) {
  const io::Format& format = io::identify(input, request.read);
  Description description{.format = format.name};
  if (input.array_header() != nullptr)
    description.format = io::all_containers()[job.source.member->container]->name;
  if (format.headerless) description.notes = vet_raw_data(request, input);
  if (format.array && !request.arrays_are_images()) {
    const io::ArrayReader array(input, request.read, !format.headerless);
    ArrayDescription content{array.header(), !format.headerless, array.elements()};
    if (input.array_header() != nullptr) {
      const io::StoredArray& stored = *job.source.member->array;
      content.units = stored.units;
      content.calendar = stored.calendar;
      content.chunk = stored.chunk;
    }
    description.content = std::move(content);
  } else {
    description.content = io::open_image(format, input, request.read)->info();
  }
  return description;
}

}  // namespace grayhound::engine
