# What the library holds: the calls on arrays, and the threads that they run on.
set(array_sources arrays/api.cpp arrays/host_device.cpp arrays/views.cpp)
set(thread_sources run/control_group.cpp run/machine.cpp run/thread_pool.cpp)
add_library(grayhound_arrays OBJECT ${array_sources})
add_library(grayhound_threads OBJECT ${thread_sources})
foreach(target grayhound_arrays grayhound_threads)
  grayhound_configure(${target})
  grayhound_unity(${target})
endforeach()
if(NOT GRAYHOUND_PROGRAM)
  return()
endif()

# It is linked without the GPU, so that the tests can supply a stand-in for that.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${array_sources} ${thread_sources})
add_library(grayhound_engine STATIC ${sources})
grayhound_configure(grayhound_engine)
grayhound_unity(grayhound_engine)
target_link_libraries(grayhound_engine PUBLIC grayhound_io grayhound_cpu_pictures Threads::Threads)
# No hot loop is here, so optimising hard would only slow the build.
target_compile_options(grayhound_engine PRIVATE ${GRAYHOUND_QUICK_BUILD})
