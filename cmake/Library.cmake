# The program links only this part of the library, so that its first build need not wait for the rest.
set(_base $<TARGET_OBJECTS:grayhound_core> $<TARGET_OBJECTS:grayhound_cpu>
  $<TARGET_OBJECTS:grayhound_kernels> $<TARGET_OBJECTS:grayhound_threads>)
add_library(grayhound_base STATIC EXCLUDE_FROM_ALL ${_base})
set_target_properties(grayhound_base PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(grayhound_base INTERFACE Threads::Threads $<TARGET_NAME_IF_EXISTS:CUDA::cudart_static>)

# grayhound::grayhound: the kernels and their public headers, with no codec or command line.
add_library(grayhound_library STATIC ${_base}
  $<TARGET_OBJECTS:grayhound_array_kernels> $<TARGET_OBJECTS:grayhound_arrays>)
add_library(grayhound::grayhound ALIAS grayhound_library)
set_target_properties(grayhound_library PROPERTIES
  OUTPUT_NAME grayhound EXPORT_NAME grayhound LINKER_LANGUAGE CXX)
target_include_directories(grayhound_library INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(grayhound_library INTERFACE cxx_std_20)
target_link_options(grayhound_library INTERFACE $<HOST_LINK:-pthread>)

set(_headers include/grayhound/array.hpp include/grayhound/host.hpp include/grayhound/types.hpp
  ${PROJECT_BINARY_DIR}/include/grayhound/version.hpp)
if(GRAYHOUND_HAVE_CUDA)
  target_link_libraries(grayhound_library INTERFACE $<BUILD_INTERFACE:CUDA::cudart_static>)
  list(APPEND _headers include/grayhound/cuda.hpp)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
include(CMakePackageConfigHelpers)
set(_package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/grayhound)
configure_package_config_file(cmake/grayhoundConfig.cmake.in grayhoundConfig.cmake
  INSTALL_DESTINATION ${_package_folder})
write_basic_package_version_file(grayhoundConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS grayhound_library EXPORT grayhound)
install(EXPORT grayhound NAMESPACE grayhound:: FILE grayhoundTargets.cmake DESTINATION ${_package_folder})
install(FILES ${PROJECT_BINARY_DIR}/grayhoundConfig.cmake ${PROJECT_BINARY_DIR}/grayhoundConfigVersion.cmake
  cmake/CudaStandard.cmake DESTINATION ${_package_folder})
install(FILES ${_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/grayhound)
