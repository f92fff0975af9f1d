find_package(Catch2 REQUIRED)
find_program(GRAYHOUND_PYTHON python3 REQUIRED)

# The tests' own code need not be fast, and builds in half the time at these levels.
if(GRAYHOUND_SANITIZE)
  add_compile_options(-O0)
else()
  add_compile_options(${GRAYHOUND_QUICK_BUILD})
endif()

# The codecs' kernels on the CPU, which are too slow without optimisation. One phase may read what
# another wrote as a wider type, and here no barrier tells the compiler of that.
add_library(grayhound_host_queue STATIC support/host_queue.cpp)
grayhound_configure(grayhound_host_queue)
target_compile_options(grayhound_host_queue PRIVATE -O2 -fno-strict-aliasing)
target_link_libraries(grayhound_host_queue PUBLIC grayhound_batch)

file(GLOB sources CONFIGURE_DEPENDS kernels/*.cpp units/*.cpp)
if(NOT GRAYHOUND_HAVE_CUDA)
  list(FILTER sources EXCLUDE REGEX "cuda_")
endif()
grayhound_executable(grayhound-tests ${sources} support/devices.cpp support/gpu_check.cpp fuzz/targets.cpp)
grayhound_unity(grayhound-tests)
target_link_libraries(grayhound-tests PRIVATE grayhound_app grayhound_engine grayhound_gpu grayhound_host_queue grayhound_library Catch2::Catch2WithMain)
target_include_directories(grayhound-tests SYSTEM PRIVATE ${GRAYHOUND_OPENCV_INCLUDE})
target_link_libraries(grayhound-tests PRIVATE ${GRAYHOUND_OPENCV_imgproc} ${GRAYHOUND_OPENCV_core})
target_compile_definitions(grayhound-tests PRIVATE GRAYHOUND_HAVE_CUDA=$<BOOL:${GRAYHOUND_HAVE_CUDA}>)

# The real program on a GPU that the CPU plays, so that CI runs the code that drives one.
grayhound_executable(grayhound-stand-in ../app/main.cpp support/stand_in_gpu.cpp)
target_link_libraries(grayhound-stand-in PRIVATE grayhound_app grayhound_host_queue)

grayhound_executable(grayhound-jpeg-probe ../app/main.cpp support/jpeg_probe.cpp)
target_link_libraries(grayhound-jpeg-probe PRIVATE grayhound_app grayhound_engine grayhound_gpu)
target_link_options(grayhound-jpeg-probe PRIVATE
  LINKER:--wrap=jpeg_start_decompress,--wrap=jpeg_start_compress)

grayhound_executable(grayhound-read support/read_files.cpp support/stand_in_gpu.cpp)
target_link_libraries(grayhound-read PRIVATE grayhound_files_objects grayhound_app grayhound_host_queue)

add_library(grayhound_faults MODULE support/faults.cpp)
grayhound_configure(grayhound_faults)
target_compile_options(grayhound_faults PRIVATE -fno-sanitize=all)
target_link_options(grayhound_faults PRIVATE -fno-sanitize=all)
set_target_properties(grayhound_faults PROPERTIES
  PREFIX "" OUTPUT_NAME faults LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Exit code 77 is a skip: there is no GPU, and GRAYHOUND_REQUIRE_GPU is not set.
# The plugins that come with astropy would add a second to each start of pytest.
function(grayhound_test name device)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1800 ENVIRONMENT
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1;GRAYHOUND_TEST_DEVICE=${device};GRAYHOUND_TEST_BUILD=${PROJECT_BINARY_DIR};GRAYHOUND_TEST_SANITIZE=${GRAYHOUND_SANITIZE}")
  if(device STREQUAL "gpu")
    # The test of small cards takes nearly all device memory, and would starve the others.
    set_tests_properties(${name} PROPERTIES RESOURCE_LOCK gpu)
  endif()
endfunction()

set(pytest ${GRAYHOUND_PYTHON} -B -m pytest -q -ra -p no:cacheprovider)
grayhound_test(units cpu grayhound-tests "[units]")
grayhound_test(kernels.cpu cpu grayhound-tests "[kernels]")
grayhound_test(kernels.gpu gpu grayhound-tests "[kernels],[cuda]")
file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${script})
  if(NOT name MATCHES "gpu$")
    grayhound_test(cli.${name} cpu ${pytest} ${script})
  endif()
endforeach()
grayhound_test(stand-in.drivers stand-in ${pytest} tests/cli/test_gpu.py tests/cli/test_jpeg_gpu.py)
grayhound_test(stand-in.lossless stand-in ${pytest} tests/cli/test_lossless_gpu.py tests/cli/test_inflate_gpu.py)
grayhound_test(stand-in.others stand-in ${pytest} -m device tests/cli --ignore-glob=*_gpu.py)
# The longest tests start first, so that no core idles at the end.
set_tests_properties(stand-in.drivers stand-in.lossless stand-in.others kernels.cpu PROPERTIES COST 100)
grayhound_test(cli.gpu gpu ${pytest} -m device tests/cli)

# The package as pip has installed it, which ./dev test sees to.
set(GRAYHOUND_PACKAGE_PYTHON ${PROJECT_SOURCE_DIR}/.deps/wheel/bin/python CACHE FILEPATH
  "The interpreter that has the Python package, and the array libraries for the GPU")
set(python_for_gpu ${GRAYHOUND_PACKAGE_PYTHON})
set(python_for_cpu ${PROJECT_SOURCE_DIR}/.deps/arrays/bin/python)
if(NOT GRAYHOUND_SANITIZE)
  foreach(device cpu gpu)
    grayhound_test(python.${device} ${device} sh -c "[ -x \"$0\" ] || exit 77 && exec \"$0\" \"$@\""
      ${python_for_${device}} -B -m pytest -q -ra -p no:cacheprovider tests/python)
  endforeach()
  set_tests_properties(python.cpu cli.zip PROPERTIES COST 100)
endif()

if(GRAYHOUND_SANITIZE MATCHES "fuzzer")
  grayhound_executable(grayhound-fuzz fuzz/main.cpp fuzz/targets.cpp)
  target_link_libraries(grayhound-fuzz PRIVATE grayhound_io grayhound_host_queue)
  target_link_options(grayhound-fuzz PRIVATE -fsanitize=fuzzer)
  # These modules are fuzzed too, and take the fuzzer's hooks from the program.
  add_dependencies(grayhound-fuzz grayhound_dcmtk grayhound_dcmjpeg grayhound_charls grayhound_openjpeg
    grayhound_hdf5 grayhound_cfitsio grayhound_hevc grayhound_avif)
  set_target_properties(grayhound-fuzz PROPERTIES ENABLE_EXPORTS ON)
endif()
