find_package(Threads REQUIRED)
configure_file(include/grayhound/version.hpp.in include/grayhound/version.hpp)

# For code with no hot loop in it.
set(GRAYHOUND_QUICK_BUILD -O1)
if(GRAYHOUND_SANITIZE)
  # Without optimisation, UBSan's tables are twice as large, and ASan goes through them at every start.
  if(NOT GRAYHOUND_SANITIZE MATCHES "address")
    set(GRAYHOUND_QUICK_BUILD -O0)
  endif()
  add_compile_options(-fsanitize=${GRAYHOUND_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${GRAYHOUND_SANITIZE})
  # An index past the end of a span often stays within its buffer, where no sanitizer sees it.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()

# Gives a target of ours the language level, the warnings and the include paths.
function(grayhound_configure target)
  set(cxx -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  # Left to fuse multiplies and adds as they please, compilers would give each device its own bits.
  list(APPEND cxx -ffp-contract=off -fno-fast-math)
  # The last three undo a parent project's --use_fast_math.
  set(cuda -fmad=false -ftz=false -prec-div=true -prec-sqrt=true)
  # Code that host and device share uses std::span and std::numeric_limits.
  list(APPEND cuda --expt-relaxed-constexpr)
  list(APPEND cuda -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers,-ffp-contract=off)
  # No path of the build machine stays in a binary.
  set(without_paths -ffile-prefix-map=${grayhound_SOURCE_DIR}=.)
  list(APPEND cxx ${without_paths})
  list(APPEND cuda -Xcompiler=${without_paths})
  if(GRAYHOUND_WERROR)
    list(APPEND cxx -Werror)
    list(APPEND cuda -Werror=all-warnings)
  endif()
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${cxx}>" "$<$<COMPILE_LANGUAGE:CUDA>:${cuda}>")
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF
    CUDA_STANDARD 20 POSITION_INDEPENDENT_CODE ON CUDA_RUNTIME_LIBRARY None)
  target_include_directories(${target} PRIVATE
    ${grayhound_SOURCE_DIR} ${grayhound_SOURCE_DIR}/include ${grayhound_BINARY_DIR}/include)
endfunction()

# Compiles the target's C++ sources as one unit for each folder. Most of a small file's time goes
# to the standard headers and their templates, which a unit works through only once. The sources
# that follow the target stay apart.
function(grayhound_unity target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE name)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${grayhound_SOURCE_DIR} OUTPUT_VARIABLE folder)
    cmake_path(GET folder PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    if(NOT name IN_LIST ARGN)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${GRAYHOUND_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

function(grayhound_executable target)
  add_executable(${target} ${ARGN})
  grayhound_configure(${target})
  if(GRAYHOUND_SANITIZE)
    # The sanitizers' tables would need a million relocations, which double the time of a start.
    target_link_options(${target} PRIVATE -no-pie)
  endif()
  if(GRAYHOUND_STATIC)
    # Hidden, so that the OpenCV module's own C++ runtime and codecs never bind to ours.
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
  endif()
endfunction()
