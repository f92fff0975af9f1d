add_library(grayhound_core OBJECT
  accumulator.cpp api.cpp axis_walk.cpp binning.cpp depth.cpp dispatch.cpp dtype.cpp figures.cpp
  framing.cpp jpeg/huffman.cpp layout.cpp luma.cpp moments.cpp packing.cpp selection.cpp srgb.cpp stats.cpp strided_copy.cpp sum_spec.cpp table.cpp taps.cpp)
grayhound_configure(grayhound_core)
grayhound_unity(grayhound_core)

# Only Highway's headers: see dispatch.hpp.
find_path(GRAYHOUND_HIGHWAY_INCLUDE hwy/highway.h)
if(NOT GRAYHOUND_HIGHWAY_INCLUDE)
  message(FATAL_ERROR "grayhound needs Highway's headers: install libhwy-dev or highway-devel")
endif()
# The version has moved from highway.h to base.h.
set(version "")
foreach(header highway.h base.h)
  file(STRINGS ${GRAYHOUND_HIGHWAY_INCLUDE}/hwy/${header} lines
    REGEX "^#define HWY_(MAJOR|MINOR|PATCH) [0-9]+")
  string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
  list(APPEND version ${numbers})
endforeach()
list(JOIN version . version)
if(NOT version VERSION_GREATER_EQUAL 1.0.3)
  message(FATAL_ERROR "grayhound needs Highway 1.0.3 or later, and ${GRAYHOUND_HIGHWAY_INCLUDE} has "
    "'${version}'. Name a folder with newer headers in GRAYHOUND_HIGHWAY_INCLUDE.")
endif()

add_library(grayhound_highway INTERFACE)
target_include_directories(grayhound_highway SYSTEM INTERFACE ${GRAYHOUND_HIGHWAY_INCLUDE})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Leaves the targets that dispatch.cpp can choose.
  target_compile_definitions(grayhound_highway INTERFACE "HWY_DISABLED_TARGETS=(HWY_SSSE3|(HWY_AVX3-1))")
else()
  target_compile_definitions(grayhound_highway INTERFACE HWY_COMPILE_ONLY_STATIC)
endif()
# Highway's assertions would call into its library.
target_compile_definitions(grayhound_highway INTERFACE NDEBUG HWY_IS_DEBUG_BUILD=0)
