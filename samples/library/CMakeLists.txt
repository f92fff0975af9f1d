# A project of its own, which uses an installed grayhound as yours would.
cmake_minimum_required(VERSION 3.22)
project(grayhound_samples LANGUAGES CXX)

find_package(grayhound REQUIRED)

add_executable(host_sample host_sample.cpp)
target_link_libraries(host_sample PRIVATE grayhound::grayhound)

if(TARGET grayhound::files)
  add_executable(files_sample files_sample.cpp)
  target_link_libraries(files_sample PRIVATE grayhound::files)
endif()

if(grayhound_cuda_FOUND)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  set(CMAKE_CUDA_ARCHITECTURES 75)
  enable_language(CUDA)
  add_executable(cuda_sample cuda_sample.cu)
  target_link_libraries(cuda_sample PRIVATE grayhound::grayhound)
endif()
