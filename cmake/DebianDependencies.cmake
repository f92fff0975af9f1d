# CPack runs this before it makes each package. The .deb depends on what the program needs, and only
# recommends what the codec modules and MPI need, so that a minimal installation stays small.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 build)

function(find_packages_for result)
  # dpkg-shlibdeps works only beside this file.
  file(WRITE ${build}/shlibdeps/debian/control "")
  execute_process(COMMAND dpkg-shlibdeps -O ${ARGN} WORKING_DIRECTORY ${build}/shlibdeps
    OUTPUT_VARIABLE line OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "shlibs:Depends=" "" line "${line}")
  set(${result} "${line}" PARENT_SCOPE)
endfunction()

find_packages_for(CPACK_DEBIAN_PACKAGE_DEPENDS ${build}/bin/grayhound)
file(GLOB optional ${build}/lib/grayhound/*.so ${build}/lib/libgrayhound-files.so
  ${build}/bin/grayhound-mpi)
if(optional)
  find_packages_for(CPACK_DEBIAN_PACKAGE_RECOMMENDS ${optional})
endif()
if(EXISTS ${build}/bin/grayhound-mpi)
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", openmpi-bin")
endif()
