#include "io/modules/dicom.hpp"

#include "io/modules/library.hpp"

namespace grayhound::io::module {

DicomFile::DicomFile(Input& input, std::nullptr_t)
    : library_(*static_cast<const DicomLibrary*>(
          load_symbol(Library::dcmtk, GRAYHOUND_TEXT_OF(GRAYHOUND_MODULE_DICOM)))),
      input_(input) {
  input.make_seekable();
  source_ = {&host, input.size().value_or(0),
             [](void* context, std::uint64_t offset, void* to, std::size_t size) {
               return shield(context, [&](Call& call) {
                 static_cast<DicomFile&>(call).input_.read_at(offset, to, size);
               });
             }};
}

DicomFile::DicomFile(Input& input) : DicomFile(input, nullptr) {
  data_set_ = library_.open(&source_, &header_);
  finish(data_set_ != nullptr);
}

DicomFile::~DicomFile() { library_.close(data_set_); }

bool DicomFile::names_image_class(Bytes head) {
  Input input("", head);
  DicomFile file(input, nullptr);
  bool answer = false;
  file.finish(file.library_.names_image_class(&file.source_, &answer));
  return answer;
}

DicomFrame DicomFile::describe_frame(std::uint64_t index) {
  DicomFrame frame;
  finish(library_.describe_frame(data_set_, index, &frame));
  return frame;
}

void DicomFile::read(DicomExtent extent, void* to) { finish(library_.read(data_set_, extent, to)); }

}  // namespace grayhound::io::module
