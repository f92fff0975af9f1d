# Finds what the program needs. It defines grayhound_codecs, and a target for the libraries of each
# codec module that are found. Under pip, it turns GRAYHOUND_PROGRAM off if something is missing.
find_package(PkgConfig QUIET)
find_package(CLI11 QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(CODECS libtiff-4>=4.5 libjpeg libpng libwebpmux libwebpdemux libwebp libdeflate
    libzstd liblzma zlib)
endif()
find_path(GRAYHOUND_JSON_INCLUDE nlohmann/json.hpp)
find_path(GRAYHOUND_STB_INCLUDE stb_image.h PATH_SUFFIXES stb)
find_path(GRAYHOUND_FMT_INCLUDE fmt/core.h)
find_file(GRAYHOUND_FONT DejaVuSans.ttf PATHS /usr/share/fonts
  PATH_SUFFIXES truetype/dejavu dejavu dejavu-sans-fonts TTF)
set(needs PKG_CONFIG_FOUND CLI11_FOUND CODECS_FOUND GRAYHOUND_JSON_INCLUDE GRAYHOUND_STB_INCLUDE
  GRAYHOUND_FMT_INCLUDE GRAYHOUND_FONT)
# These have no pkg-config file, or one that names far more than we use. Each comes before those that
# it calls.
set(other_codecs blosc snappy lz4 archive bz2 isal)
foreach(name IN LISTS other_codecs)
  find_library(GRAYHOUND_SHARED_${name} ${name})
  list(APPEND needs GRAYHOUND_SHARED_${name})
endforeach()
foreach(need IN LISTS needs)
  if(${need})
    continue()
  elseif(NOT SKBUILD)
    message(FATAL_ERROR "grayhound: the search for ${need} failed; scripts/dependencies.sh lists the packages")
  endif()
  message(WARNING "grayhound: the search for ${need} failed, so the package will read no files; "
    "its calls on files then name the packages to install")
  set(GRAYHOUND_PROGRAM OFF)
  return()
endforeach()

set(shared_codecs ${CODECS_LINK_LIBRARIES})
foreach(name IN LISTS other_codecs)
  list(APPEND shared_codecs ${GRAYHOUND_SHARED_${name}})
endforeach()
set(GRAYHOUND_CODECS ${shared_codecs})
if(GRAYHOUND_STATIC)
  # Each shared library adds to every start. One that has no archive stays shared.
  set(GRAYHOUND_CODECS)
  set(names ${other_codecs})
  list(INSERT names 4 ${CODECS_STATIC_LIBRARIES})
  foreach(name IN LISTS names)
    # JBIG-KIT is under the GPL, so only its module links it.
    if(name MATCHES "^(m|pthread|dl|stdc\\+\\+|jbig)$")
      continue()
    endif()
    find_library(GRAYHOUND_CODEC_${name} NAMES lib${name}.a ${name} HINTS ${CODECS_STATIC_LIBRARY_DIRS} REQUIRED)
    mark_as_advanced(GRAYHOUND_CODEC_${name})
    list(APPEND GRAYHOUND_CODECS ${GRAYHOUND_CODEC_${name}})
  endforeach()
endif()

add_library(grayhound_codecs INTERFACE)
target_include_directories(grayhound_codecs SYSTEM INTERFACE ${CODECS_INCLUDE_DIRS} ${GRAYHOUND_STB_INCLUDE}
  ${GRAYHOUND_JSON_INCLUDE})
# The target that is being linked says with this property that it cannot hold static codecs.
set(is_shared $<BOOL:$<TARGET_PROPERTY:GRAYHOUND_SHARED_CODECS>>)
target_link_libraries(grayhound_codecs INTERFACE "$<${is_shared}:${shared_codecs}>"
  "$<$<NOT:${is_shared}>:${GRAYHOUND_CODECS}>" Threads::Threads)

# This drops libarchive's other formats, which would need libraries that its tar code does not.
target_link_options(grayhound_codecs INTERFACE LINKER:--gc-sections)

pkg_check_modules(OPENEXR QUIET IMPORTED_TARGET OpenEXR>=3)
pkg_check_modules(OPENJPEG QUIET IMPORTED_TARGET libopenjp2)
pkg_check_modules(HEVC QUIET IMPORTED_TARGET libde265>=1.0.11)
pkg_check_modules(AVIF QUIET IMPORTED_TARGET libavif>=0.11 dav1d>=1.0)
pkg_check_modules(JXL QUIET IMPORTED_TARGET libjxl>=0.7)
pkg_check_modules(HDF5 QUIET IMPORTED_TARGET hdf5>=1.10.7)
pkg_check_modules(CFITSIO QUIET IMPORTED_TARGET cfitsio)
pkg_check_modules(LCMS QUIET IMPORTED_TARGET lcms2)
pkg_check_modules(CHARLS QUIET IMPORTED_TARGET charls>=2.2)

# DCMTK's own package files would link all of its two dozen libraries.
find_path(GRAYHOUND_DCMTK_INCLUDE dcmtk/dcmdata/dcdatset.h)
foreach(name dcmjpeg dcmdata oflog ofstd)
  find_library(GRAYHOUND_DCMTK_${name} ${name})
endforeach()
if(GRAYHOUND_DCMTK_INCLUDE AND GRAYHOUND_DCMTK_dcmjpeg)
  add_library(grayhound_dcmtk_libraries INTERFACE)
  target_include_directories(grayhound_dcmtk_libraries SYSTEM INTERFACE ${GRAYHOUND_DCMTK_INCLUDE})
  target_link_libraries(grayhound_dcmtk_libraries INTERFACE ${GRAYHOUND_DCMTK_dcmdata} ${GRAYHOUND_DCMTK_oflog}
    ${GRAYHOUND_DCMTK_ofstd})
  add_library(grayhound_dcmjpeg_libraries INTERFACE)
  target_link_libraries(grayhound_dcmjpeg_libraries INTERFACE ${GRAYHOUND_DCMTK_dcmjpeg} grayhound_dcmtk_libraries)
endif()

find_library(GRAYHOUND_JBIG jbig)
if(GRAYHOUND_JBIG)
  add_library(grayhound_jbig_library INTERFACE)
  target_link_libraries(grayhound_jbig_library INTERFACE ${GRAYHOUND_JBIG})
endif()

# find_package(OpenCV) would need every one of OpenCV's modules installed.
find_path(GRAYHOUND_OPENCV_INCLUDE opencv2/imgcodecs.hpp PATH_SUFFIXES opencv4 opencv5)
foreach(name core imgproc imgcodecs)
  find_library(GRAYHOUND_OPENCV_${name} opencv_${name})
endforeach()
if(GRAYHOUND_OPENCV_INCLUDE AND GRAYHOUND_OPENCV_imgcodecs)
  add_library(grayhound_opencv_libraries INTERFACE)
  target_include_directories(grayhound_opencv_libraries SYSTEM INTERFACE ${GRAYHOUND_OPENCV_INCLUDE})
  target_link_libraries(grayhound_opencv_libraries INTERFACE ${GRAYHOUND_OPENCV_imgcodecs} ${GRAYHOUND_OPENCV_core})
endif()
