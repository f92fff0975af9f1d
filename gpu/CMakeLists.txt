# The host's share of the JPEG codec. It needs no CUDA, so the tests can run it anywhere.
add_library(grayhound_jpeg_batch STATIC EXCLUDE_FROM_ALL jpeg/batch.cpp jpeg/layout.cpp)
grayhound_configure(grayhound_jpeg_batch)
target_link_libraries(grayhound_jpeg_batch PUBLIC grayhound_library)

# What the library holds.
add_library(grayhound_kernels OBJECT axis_teams.cpp binning_table.cpp float_bins.cpp row_batches.cpp)
grayhound_configure(grayhound_kernels)

if(NOT GRAYHOUND_HAVE_CUDA)
  target_sources(grayhound_kernels PRIVATE array_absent.cpp)
  add_library(grayhound_gpu STATIC EXCLUDE_FROM_ALL absent.cpp)
  grayhound_configure(grayhound_gpu)
  target_link_libraries(grayhound_gpu PUBLIC grayhound_library)
  return()
endif()

target_sources(grayhound_kernels PRIVATE
  array_steps.cu axes.cu gray.cu histogram.cu sum.cu
  array_device.cpp cuda_api.cpp reducer.cpp runtime.cpp)
target_link_libraries(grayhound_kernels PRIVATE CUDA::cudart_static)

# What only the program needs.
add_library(grayhound_gpu STATIC EXCLUDE_FROM_ALL backend.cpp devices.cpp jpeg/cuda_queue.cu table.cu)
grayhound_configure(grayhound_gpu)
target_link_libraries(grayhound_gpu PUBLIC grayhound_jpeg_batch)
