# pip sets SKBUILD_SABI_COMPONENT where the Python version allows the stable ABI.
find_package(Python 3.10 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT Python_FOUND)
  message(FATAL_ERROR "grayhound needs Python's headers: install python3-dev or python3-devel")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS call.cpp core.cpp results.cpp view.cpp)
grayhound_configure(_core)
grayhound_unity(_core)
target_link_libraries(_core PRIVATE grayhound_library)
if(GRAYHOUND_PROGRAM)
  include(Files.cmake)
endif()
# Its assertions would name the folder that it was built in.
get_target_property(runtime _core LINK_LIBRARIES)
list(FILTER runtime INCLUDE REGEX "^nanobind")
cmake_path(GET nanobind_ROOT PARENT_PATH nanobind_folder)
target_compile_options(${runtime} PUBLIC -ffile-prefix-map=${nanobind_folder}=nanobind)
# Hidden, so that our CUDA runtime and an array library's never bind to each other.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _core DESTINATION grayhound COMPONENT python EXCLUDE_FROM_ALL)

grayhound_notice(nanobind ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
# nanobind's hash map has its licence only at the top of its headers.
file(READ ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h header)
string(FIND "${header}" "#ifndef" end)
string(SUBSTRING "${header}" 0 ${end} licence)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin-map.txt "${licence}")
grayhound_notice(robin-map ${CMAKE_CURRENT_BINARY_DIR}/robin-map.txt)
