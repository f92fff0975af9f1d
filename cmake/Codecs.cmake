# Defines grayhound_codecs, and a target for the libraries of each codec module that are found.
find_package(PkgConfig REQUIRED)
pkg_check_modules(CODECS REQUIRED libtiff-4>=4.5 libjpeg libpng libwebpmux libwebpdemux libwebp libdeflate
  libzstd liblzma zlib)
find_library(GRAYHOUND_ISAL isal REQUIRED)
if(GRAYHOUND_STATIC)
  find_library(GRAYHOUND_ARCHIVE libarchive.a)
  find_library(GRAYHOUND_BZIP2 libbz2.a)
endif()
find_library(GRAYHOUND_ARCHIVE archive REQUIRED)
find_library(GRAYHOUND_BZIP2 bz2 REQUIRED)
find_path(GRAYHOUND_JSON_INCLUDE nlohmann/json.hpp REQUIRED)
find_path(GRAYHOUND_STB_INCLUDE stb_image.h PATH_SUFFIXES stb REQUIRED)

add_library(grayhound_codecs INTERFACE)
target_include_directories(grayhound_codecs SYSTEM INTERFACE ${CODECS_INCLUDE_DIRS} ${GRAYHOUND_STB_INCLUDE}
  ${GRAYHOUND_JSON_INCLUDE})
set(libraries ${CODECS_LINK_LIBRARIES})
if(GRAYHOUND_STATIC)
  # Each shared library adds to every start. One that has no archive stays shared.
  set(libraries)
  foreach(name IN LISTS CODECS_STATIC_LIBRARIES)
    # JBIG-KIT is under the GPL, so only its module links it.
    if(name MATCHES "^(m|pthread|dl|stdc\\+\\+|jbig)$")
      continue()
    endif()
    find_library(GRAYHOUND_CODEC_${name} NAMES lib${name}.a ${name} HINTS ${CODECS_STATIC_LIBRARY_DIRS} REQUIRED)
    mark_as_advanced(GRAYHOUND_CODEC_${name})
    list(APPEND libraries ${GRAYHOUND_CODEC_${name}})
  endforeach()
endif()
# The codecs of chunks. Blosc calls the two after it.
foreach(name blosc snappy lz4)
  if(GRAYHOUND_STATIC)
    find_library(GRAYHOUND_CODEC_${name} lib${name}.a)
  endif()
  find_library(GRAYHOUND_CODEC_${name} ${name} REQUIRED)
  target_link_libraries(grayhound_codecs INTERFACE ${GRAYHOUND_CODEC_${name}})
endforeach()
target_link_libraries(grayhound_codecs INTERFACE ${GRAYHOUND_ARCHIVE} ${libraries} ${GRAYHOUND_BZIP2}
  ${GRAYHOUND_ISAL} Threads::Threads)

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
