include(${PROJECT_SOURCE_DIR}/cmake/Codecs.cmake)
find_path(GRAYHOUND_FMT_INCLUDE fmt/core.h REQUIRED)
find_file(GRAYHOUND_FONT DejaVuSans.ttf REQUIRED PATHS /usr/share/fonts
  PATH_SUFFIXES truetype/dejavu dejavu dejavu-sans-fonts TTF)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "opencv/module\\.cpp$")
add_library(grayhound_io STATIC ${sources})
grayhound_configure(grayhound_io)
target_link_libraries(grayhound_io PUBLIC grayhound_library PRIVATE grayhound_codecs ${CMAKE_DL_LIBS})
target_include_directories(grayhound_io SYSTEM PUBLIC ${GRAYHOUND_FMT_INCLUDE})
set_source_files_properties(report/raster.cpp PROPERTIES
  COMPILE_DEFINITIONS GRAYHOUND_FONT_FILE="${GRAYHOUND_FONT}")
# The same place beside bin/ in the build folder and in every installation.
set_source_files_properties(formats/opencv/opencv.cpp PROPERTIES
  COMPILE_DEFINITIONS GRAYHOUND_OPENCV_MODULE="lib/grayhound/opencv.so")

if(TARGET grayhound_opencv_libraries)
  add_library(grayhound_opencv MODULE formats/opencv/module.cpp)
  grayhound_configure(grayhound_opencv)
  target_link_libraries(grayhound_opencv PRIVATE grayhound_opencv_libraries)
  set_target_properties(grayhound_opencv PROPERTIES PREFIX "" OUTPUT_NAME opencv
    CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/grayhound)
  install(TARGETS grayhound_opencv DESTINATION lib/grayhound)
else()
  message(STATUS "grayhound: no OpenCV, so EXR, JPEG 2000, DICOM and Sun raster will be refused")
endif()
