if(NOT GRAYHOUND_HAVE_CUDA)
  add_library(grayhound_gpu STATIC EXCLUDE_FROM_ALL absent.cpp)
  grayhound_configure(grayhound_gpu)
  target_link_libraries(grayhound_gpu PUBLIC grayhound_library)
  return()
endif()

# What the library holds.
add_library(grayhound_kernels OBJECT
  binned_histogram.cu byte_histogram.cu gray.cu sum.cu cuda_api.cpp runtime.cpp)
grayhound_configure(grayhound_kernels)
target_link_libraries(grayhound_kernels PRIVATE CUDA::cudart_static)

# What only the program needs.
add_library(grayhound_gpu STATIC EXCLUDE_FROM_ALL backend.cpp devices.cpp)
grayhound_configure(grayhound_gpu)
target_link_libraries(grayhound_gpu PUBLIC grayhound_library)

find_path(GRAYHOUND_NVJPEG_INCLUDE nvjpeg.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/.deps/nvjpeg/include)
if(GRAYHOUND_NVJPEG_INCLUDE)
  target_sources(grayhound_gpu PRIVATE jpeg/decoder.cpp jpeg/decoder_pool.cpp jpeg/engine.cpp
    jpeg/fused.cu jpeg/lane.cpp jpeg/nvjpeg.cpp jpeg/scan_check.cpp jpeg/survey.cu)
  target_include_directories(grayhound_gpu SYSTEM PRIVATE ${GRAYHOUND_NVJPEG_INCLUDE})
  cmake_path(GET GRAYHOUND_NVJPEG_INCLUDE PARENT_PATH nvjpeg_root)
  set_source_files_properties(jpeg/nvjpeg.cpp PROPERTIES
    COMPILE_DEFINITIONS GRAYHOUND_NVJPEG_FOLDER="${nvjpeg_root}/lib")
else()
  message(STATUS "grayhound: no nvjpeg.h, so the CPU will decode every JPEG")
  target_sources(grayhound_gpu PRIVATE jpeg/absent.cpp)
endif()
