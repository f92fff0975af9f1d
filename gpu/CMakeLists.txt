# The host's share of the codecs. It needs no CUDA, so the tests can run it anywhere.
add_library(grayhound_batch STATIC EXCLUDE_FROM_ALL batch/batch.cpp batch/layout.cpp batch/regions.cpp
  jpeg/scan_layout.cpp lossless/inflater.cpp lossless/stream_layout.cpp)
grayhound_configure(grayhound_batch)
grayhound_unity(grayhound_batch)
target_link_libraries(grayhound_batch PUBLIC grayhound_base)

# The program and the library share these.
add_library(grayhound_kernels OBJECT binning_table.cpp float_bins.cpp)
grayhound_configure(grayhound_kernels)

# Only the library's calls need these.
add_library(grayhound_array_kernels OBJECT axis_teams.cpp row_batches.cpp)
grayhound_configure(grayhound_array_kernels)

if(NOT GRAYHOUND_HAVE_CUDA)
  target_sources(grayhound_array_kernels PRIVATE array_absent.cpp)
  add_library(grayhound_gpu STATIC EXCLUDE_FROM_ALL absent.cpp)
  grayhound_configure(grayhound_gpu)
  target_link_libraries(grayhound_gpu PUBLIC grayhound_base)
  return()
endif()

target_sources(grayhound_kernels PRIVATE gray.cu histogram.cu sum.cu reducer.cpp runtime.cpp)
target_sources(grayhound_array_kernels PRIVATE array_steps.cu axes.cu count_steps.cu array_device.cpp cuda_api.cpp)
target_link_libraries(grayhound_array_kernels PRIVATE CUDA::cudart_static)
target_link_libraries(grayhound_kernels PRIVATE CUDA::cudart_static)

# What only the program needs.
add_library(grayhound_gpu STATIC EXCLUDE_FROM_ALL backend.cpp devices.cpp batch/cuda_queue.cu picture_device.cu table.cu)
grayhound_configure(grayhound_gpu)
target_link_libraries(grayhound_gpu PUBLIC grayhound_batch)
