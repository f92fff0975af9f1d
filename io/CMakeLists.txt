include(${PROJECT_SOURCE_DIR}/cmake/Codecs.cmake)
find_path(GRAYHOUND_FMT_INCLUDE fmt/core.h REQUIRED)
find_file(GRAYHOUND_FONT DejaVuSans.ttf REQUIRED PATHS /usr/share/fonts
  PATH_SUFFIXES truetype/dejavu dejavu dejavu-sans-fonts TTF)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "modules/codecs/")
add_library(grayhound_io STATIC ${sources})
grayhound_configure(grayhound_io)
# These three compile a library, whose macros must not reach the other sources.
grayhound_unity(grayhound_io fmt_library.cpp report/raster.cpp formats/jpeg/kernels/kernels.cpp)
set_source_files_properties(formats/jpeg/kernels/kernels.cpp PROPERTIES
  COMPILE_DEFINITIONS $<TARGET_PROPERTY:grayhound_highway,INTERFACE_COMPILE_DEFINITIONS>)
if(GRAYHOUND_SANITIZE MATCHES "address")
  # Tracking the scopes of all the inlined vectors would take longer than the rest of the compilation.
  set_source_files_properties(formats/jpeg/kernels/kernels.cpp PROPERTIES
    COMPILE_OPTIONS -fno-sanitize-address-use-after-scope)
endif()
target_include_directories(grayhound_io SYSTEM PRIVATE ${GRAYHOUND_HIGHWAY_INCLUDE})
target_link_libraries(grayhound_io PUBLIC grayhound_base PRIVATE grayhound_codecs ${CMAKE_DL_LIBS})
target_include_directories(grayhound_io SYSTEM PUBLIC ${GRAYHOUND_FMT_INCLUDE})
set_source_files_properties(report/raster.cpp PROPERTIES
  COMPILE_DEFINITIONS GRAYHOUND_FONT_FILE="${GRAYHOUND_FONT}")
# The same place beside bin/ in the build folder and in every installation.
set(module_folder lib/grayhound)
target_compile_definitions(grayhound_io PRIVATE GRAYHOUND_MODULE_FOLDER="${module_folder}")

add_custom_target(grayhound_modules)
# Builds modules/codecs/NAME.cpp apart, if its libraries were found. `work` is what it does.
function(grayhound_module name libraries work)
  if(NOT TARGET ${libraries})
    message(STATUS "grayhound: no ${name}, so ${work} will be refused")
    return()
  endif()
  add_library(grayhound_${name} MODULE modules/codecs/${name}.cpp)
  grayhound_configure(grayhound_${name})
  target_link_libraries(grayhound_${name} PRIVATE ${libraries})
  set_target_properties(grayhound_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
    CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${module_folder})
  add_dependencies(grayhound_modules grayhound_${name})
  install(TARGETS grayhound_${name} DESTINATION ${module_folder})
endfunction()
grayhound_module(opencv grayhound_opencv_libraries "reading JPEG 2000 and Sun raster")
grayhound_module(openexr PkgConfig::OPENEXR "EXR")
grayhound_module(openjpeg PkgConfig::OPENJPEG "writing JPEG 2000, and reading it in DICOM")
grayhound_module(hevc PkgConfig::HEVC "HEIC")
grayhound_module(avif PkgConfig::AVIF "AVIF")
grayhound_module(jxl PkgConfig::JXL "JPEG XL")
grayhound_module(lcms PkgConfig::LCMS "--icc and CMYK profiles")
grayhound_module(hdf5 PkgConfig::HDF5 "HDF5 and NetCDF 4")
grayhound_module(cfitsio PkgConfig::CFITSIO "FITS")
grayhound_module(jbig grayhound_jbig_library "JBIG-compressed TIFF")
grayhound_module(dcmtk grayhound_dcmtk_libraries "DICOM")
grayhound_module(dcmjpeg grayhound_dcmjpeg_libraries "lossless and 12-bit JPEG in DICOM")
grayhound_module(charls PkgConfig::CHARLS "JPEG-LS in DICOM")
