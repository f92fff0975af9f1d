extern "C" {
#include <jbig.h>
}

#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/handle.hpp"
#include "io/modules/codecs/shielded.hpp"

// Decodes a JBIG strip of a TIFF. The raster is one row, which has all the bytes of the strip.
namespace grayhound::io::module {
namespace {

void require(bool condition, const char* cause) {
  if (!condition) throw std::runtime_error(std::string("damaged TIFF: ") + cause);
}

std::size_t decode(Block file, const Raster* expected, const Host* host) {
  const bool decoded = shielded(host, [&] {
    constexpr std::size_t kHeaderBytes = 20;
    require(file.size > kHeaderBytes, "its JBIG data is truncated");
    std::vector<unsigned char> data(file.data, file.data + file.size);
    // A fax gives its height only at its end. Any damage shows when it is decoded.
    jbg_newlen(data.data(), data.size());
    const auto side = [&](std::size_t at) {
      return std::uint64_t{data[at]} << 24U | data[at + 1] << 16U | data[at + 2] << 8U |
             data[at + 3];
    };
    // JBIG-KIT ends the process if it cannot allocate what the header claims.
    require(data[2] == 1 && divide_up<std::uint64_t>(side(4), 8) * side(8) == expected->width,
            "its JBIG data has another size than its strip");
    jbg_dec_state state{};
    jbg_dec_init(&state);
    const Handle<jbg_dec_state*, jbg_dec_free> owner(&state);
    const int status = jbg_dec_in(&state, data.data(), data.size(), nullptr);
    require(status != JBG_EAGAIN, "its JBIG data is truncated");
    require(status == JBG_EOK, jbg_strerror(status));
    require(jbg_dec_getsize(&state) == expected->width, "its JBIG data ends before its strip");
    void* const rows = host->allocate(host->context, expected);
    if (rows == nullptr) throw std::bad_alloc();
    std::memcpy(rows, jbg_dec_getimage(&state, 0), expected->width);
  });
  return decoded ? file.size : 0;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Codec GRAYHOUND_MODULE_CODEC{decode, nullptr};

}  // namespace grayhound::io::module
