# Everything but main() and the GPU, so that the tests can link a stand-in for that.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "(main|manual)\\.cpp$|/app/library/")
add_library(grayhound_app STATIC ${sources})
grayhound_configure(grayhound_app)
# CLI11 takes long to compile, so the one file that uses it is not rebuilt with the others.
grayhound_unity(grayhound_app cli/parse.cpp)
target_link_libraries(grayhound_app PUBLIC grayhound_engine PRIVATE CLI11::CLI11)
# No hot loop is here, so optimising hard would only slow the build.
target_compile_options(grayhound_app PRIVATE ${GRAYHOUND_QUICK_BUILD})

# The calls of <grayhound/files.hpp>, for the shared library and for Python.
file(GLOB sources CONFIGURE_DEPENDS library/*.cpp)
add_library(grayhound_files_objects OBJECT EXCLUDE_FROM_ALL ${sources})
grayhound_configure(grayhound_files_objects)
grayhound_unity(grayhound_files_objects)
target_link_libraries(grayhound_files_objects PUBLIC grayhound_app)
target_compile_options(grayhound_files_objects PRIVATE ${GRAYHOUND_QUICK_BUILD})

# It uses the system's codecs, so that a program which uses them too has only one copy of each.
add_library(grayhound_files SHARED)
add_library(grayhound::files ALIAS grayhound_files)
set_target_properties(grayhound_files PROPERTIES OUTPUT_NAME grayhound-files EXPORT_NAME files
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} GRAYHOUND_SHARED_CODECS ON
  LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(grayhound_files INTERFACE grayhound_library
  PRIVATE grayhound_files_objects grayhound_app grayhound_engine grayhound_gpu)
target_link_options(grayhound_files PRIVATE LINKER:--exclude-libs,ALL)
# It finds the codec modules from lib/.
install(TARGETS grayhound_files EXPORT grayhound DESTINATION lib)
install(FILES ${PROJECT_SOURCE_DIR}/include/grayhound/files.hpp
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/grayhound)

grayhound_executable(grayhound main.cpp)
target_link_libraries(grayhound PRIVATE grayhound_app grayhound_engine grayhound_gpu)
install(TARGETS grayhound)
add_dependencies(grayhound grayhound_modules)

if(GRAYHOUND_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(GRAYHOUND_MPI AND MPI_CXX_FOUND)
  grayhound_executable(grayhound-mpi mpi_main.cpp)
  target_link_libraries(grayhound-mpi PRIVATE grayhound_app grayhound_engine grayhound_gpu MPI::MPI_CXX)
  install(TARGETS grayhound-mpi)
else()
  message(STATUS "grayhound: no MPI is used, so there will be no grayhound-mpi")
endif()

grayhound_executable(grayhound_manual cli/manual.cpp)
target_link_libraries(grayhound_manual PRIVATE grayhound_app grayhound_engine grayhound_gpu)
set_target_properties(grayhound_manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(grayhound_generate kind name folder)
  add_custom_command(OUTPUT ${name} COMMAND grayhound_manual ${kind} > ${name} DEPENDS grayhound_manual)
  add_custom_target(grayhound_${kind} ALL DEPENDS ${name})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()
grayhound_generate(man grayhound.1 man/man1)
grayhound_generate(bash grayhound.bash bash-completion/completions)
grayhound_generate(zsh _grayhound zsh/vendor-completions)
grayhound_generate(fish grayhound.fish fish/vendor_completions.d)

# All that is installed, without the tests.
add_custom_target(product)
add_dependencies(product grayhound grayhound_library grayhound_files grayhound_man grayhound_bash grayhound_zsh grayhound_fish)
if(TARGET grayhound-mpi)
  add_dependencies(product grayhound-mpi)
endif()
