# What the library holds: the calls on arrays, and the threads that they run on.
set(library_sources arrays/api.cpp arrays/host_device.cpp arrays/views.cpp
  run/control_group.cpp run/machine.cpp run/thread_pool.cpp)
add_library(grayhound_arrays OBJECT ${library_sources})
grayhound_configure(grayhound_arrays)
grayhound_unity(grayhound_arrays)
if(NOT GRAYHOUND_PROGRAM)
  return()
endif()

# It is linked without the GPU, so that the tests can supply a stand-in for that.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${library_sources})
add_library(grayhound_engine STATIC ${sources})
grayhound_configure(grayhound_engine)
grayhound_unity(grayhound_engine)
target_link_libraries(grayhound_engine PUBLIC grayhound_io Threads::Threads)
# No hot loop is here, so optimising hard would only slow the build.
target_compile_options(grayhound_engine PRIVATE ${GRAYHOUND_QUICK_BUILD})
