#include "io/format.hpp"
#include "io/formats/heif/reader.hpp"

namespace grayhound::io {
namespace {

Match recognise(Bytes head) {
  const bool is_heif =
      heif::has_brand(head, {"heic", "heix", "heim", "heis", "hevc", "hevx", "mif1", "msf1"});
  return is_heif && !heif::has_brand(head, {"avif", "avis"}) ? Match::certain : Match::no;
}

}  // namespace

extern const Format kHeic{
    .name = "HEIC",
    .extensions = "heic heif hif",
    .recognise = recognise,
    .read = make_reader<heif::Reader>,
};

}  // namespace grayhound::io
