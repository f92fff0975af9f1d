#include <lcms2.h>

#include <array>

#include "core/handle.hpp"
#include "io/modules/colour_interface.hpp"

// Converts RGB and CMYK to sRGB with Little CMS.
namespace grayhound::io::module {
namespace {

using Profile = Handle<cmsHPROFILE, cmsCloseProfile>;

Profile profile_of(const RgbSpace& space) {
  constexpr int kCurveWithLinearFoot = 4;
  const std::array parameters{space.gamma, space.a, space.b, space.c, space.d};
  const Handle<cmsToneCurve*, cmsFreeToneCurve> curve(
      cmsBuildParametricToneCurve(nullptr, kCurveWithLinearFoot, parameters.data()));
  if (!curve) return nullptr;
  const std::array curves{curve.get(), curve.get(), curve.get()};
  const cmsCIExyY white{space.white_x, space.white_y, 1};
  const cmsCIExyYTRIPLE primaries{{space.red_x, space.red_y, 1},
                                  {space.green_x, space.green_y, 1},
                                  {space.blue_x, space.blue_y, 1}};
  return Profile(cmsCreateRGBProfile(&white, &primaries, curves.data()));
}

cmsUInt32Number layout_of(DType type, bool cmyk) {
  if (type == DType::u8) return cmyk ? TYPE_CMYK_8 : TYPE_RGB_8;
  if (type == DType::u16) return cmyk ? TYPE_CMYK_16 : TYPE_RGB_16;
  return cmyk ? TYPE_CMYK_FLT : TYPE_RGB_FLT;
}

void* create(const ColourSource* source) {
  const auto size = static_cast<cmsUInt32Number>(source->profile.size);
  const Profile from = size > 0 ? Profile(cmsOpenProfileFromMem(source->profile.data, size))
                                : profile_of(source->space);
  const Profile to(cmsCreate_sRGBProfile());
  if (!from || !to) return nullptr;
  // For 16 bits, the optimiser would put a coarse table in place of an RGB profile's curves.
  const bool exact = source->type == DType::u16 && !source->cmyk;
  return cmsCreateTransform(from.get(), layout_of(source->type, source->cmyk), to.get(),
                            layout_of(source->type, false), INTENT_PERCEPTUAL,
                            exact ? cmsFLAGS_NOOPTIMIZE : 0);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const ColourEngine GRAYHOUND_MODULE_COLOUR_ENGINE{
    create, cmsDoTransform, cmsDeleteTransform};

}  // namespace grayhound::io::module
