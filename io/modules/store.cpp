#include "io/modules/store.hpp"

#include "io/modules/call.hpp"
#include "io/modules/store_interface.hpp"

namespace grayhound::io::module {
namespace {

// Neither library is built to be entered by two threads.
std::mutex library_mutex;

Variable variable_of(const StoreArray& found) {
  Variable variable{found.name,
                    {.kind = found.is_numeric ? Member::Kind::array : Member::Kind::other}};
  if (found.problem != nullptr) variable.member.error = found.problem;
  if (!found.is_numeric) return variable;
  variable.member.offset = found.offset;
  StoredArray& array = variable.array;
  array.header.type = found.type;
  array.header.boolean = found.is_boolean;
  array.header.endian = found.big_endian ? Endian::big : Endian::little;
  array.header.shape.assign(found.shape, found.shape + found.rank);
  array.key = found.key;
  array.read_by_library = found.offset == 0;
  array.has_checksum = found.has_checksum;
  array.filters_are_known = found.filters_are_known;
  array.shuffled = found.shuffled;
  array.deflated = found.deflated;
  if (found.chunk != nullptr) array.chunk.assign(found.chunk, found.chunk + found.rank);
  return variable;
}

class Listing : public Call {
 public:
  explicit Listing(std::vector<Variable>& variables) : variables_(variables) {}

  const StoreVisitor visitor{
      .array =
          [](void* context, const StoreArray* array) {
            return shield(context, [&](Call& call) {
              std::vector<Variable>& all = static_cast<Listing&>(call).variables_;
              if (all.size() > kMostMembers) throw FileError("it has more members than the limit");
              all.push_back(variable_of(*array));
            });
          },
      .attribute =
          [](void* context, const char* name, const char* text, const long double* numbers,
             std::size_t count) {
            return shield(context, [&](Call& call) {
              static_cast<Listing&>(call).variables_.back().attributes[name] = {
                  text, {numbers, numbers + count}};
            });
          },
  };

 private:
  std::vector<Variable>& variables_;
};

}  // namespace

std::shared_ptr<StoreFile> StoreFile::of(Library library, ContainerFile& file) {
  return std::static_pointer_cast<StoreFile>(
      file.handle([&] { return std::make_shared<StoreFile>(library, file); }));
}

StoreFile::StoreFile(Library library, ContainerFile& file)
    : store_(*static_cast<const Store*>(
          load_symbol(library, GRAYHOUND_TEXT_OF(GRAYHOUND_MODULE_STORE)))),
      memory_(file.unpacked()) {
  const std::scoped_lock lock(library_mutex);
  Call call;
  file_ = store_.open(file.path().c_str(),
                      memory_ ? Block{memory_->data(), memory_->size()} : Block{}, &call.host);
  call.finish(file_ != nullptr);
}

StoreFile::~StoreFile() {
  const std::scoped_lock lock(library_mutex);
  store_.close(file_);
}

void StoreFile::list(std::vector<Variable>& variables) const {
  const std::scoped_lock lock(library_mutex);
  Listing call(variables);
  call.finish(store_.list(file_, &call.visitor, &call.host));
}

void StoreFile::read_box(const std::string& key, const Shape& start, const Shape& size,
                         void* to) const {
  const std::scoped_lock lock(library_mutex);
  Call call;
  call.finish(store_.read_box(file_, key.c_str(),
                              {static_cast<int>(start.size()), start.data(), size.data()}, to,
                              &call.host));
}

std::size_t StoreFile::read_chunk(const std::string& key, const Shape& start, void* to,
                                  std::size_t room) const {
  const std::scoped_lock lock(library_mutex);
  return store_.read_chunk(file_, key.c_str(),
                           {static_cast<int>(start.size()), start.data(), nullptr}, to, room);
}

void StoreFile::verify(const std::string& key) const {
  const std::scoped_lock lock(library_mutex);
  Call call;
  call.finish(store_.verify(file_, key.c_str(), &call.host));
}

void list_store(Library library, ContainerFile& file, MemberList& members,
                void (*convert)(std::vector<Variable>, MemberList&)) {
  std::vector<Variable> variables;
  try {
    StoreFile::of(library, file)->list(variables);
  } catch (const FileError&) {
    convert(std::move(variables), members);
    throw;
  }
  convert(std::move(variables), members);
}

}  // namespace grayhound::io::module
