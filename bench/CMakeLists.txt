grayhound_executable(bench-kernels kernels/gray.cu kernels/harness.cu kernels/histogram.cu kernels/sum.cu
  kernels/types.cu kernels/workload.cpp)
target_link_libraries(bench-kernels PRIVATE grayhound_library)

find_path(GRAYHOUND_NPP_INCLUDE nppi_color_conversion.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(GRAYHOUND_NPP nppicc HINTS ${CUDAToolkit_LIBRARY_DIR})
if(GRAYHOUND_NPP_INCLUDE AND GRAYHOUND_NPP)
  target_compile_definitions(bench-kernels PRIVATE GRAYHOUND_HAVE_NPP)
  target_include_directories(bench-kernels SYSTEM PRIVATE ${GRAYHOUND_NPP_INCLUDE})
  target_link_libraries(bench-kernels PRIVATE ${GRAYHOUND_NPP})
endif()

if(GRAYHOUND_PROGRAM)
  foreach(name decode inflate)
    grayhound_executable(bench-${name} ${name}.cpp)
    target_link_libraries(bench-${name} PRIVATE grayhound_io grayhound_gpu)
  endforeach()
endif()
