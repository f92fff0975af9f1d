#pragma once

#include "core/jpeg_engine.hpp"

namespace grayhound::app {

/// Throws NoJpegEngine unless the engine decodes a batch of test pictures as libjpeg does. The
/// standard lets decoders differ in their rounding, and we cannot try every GPU beforehand.
void require_same_pixels(JpegEngine& engine, const JpegRequest& request);

}  // namespace grayhound::app
