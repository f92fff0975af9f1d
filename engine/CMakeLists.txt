# It is linked without the GPU, so that the tests can supply a stand-in for that.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(grayhound_engine STATIC ${sources})
grayhound_configure(grayhound_engine)
target_link_libraries(grayhound_engine PUBLIC grayhound_io Threads::Threads)
# No hot loop is here, so optimising hard would only slow the build.
target_compile_options(grayhound_engine PRIVATE ${GRAYHOUND_QUICK_BUILD})
