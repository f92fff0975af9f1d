# Adds the calls on files to the extension, and the command and the codec modules to the wheel.
target_sources(_core PRIVATE files.cpp)
target_compile_definitions(_core PRIVATE GRAYHOUND_READS_FILES)
target_link_libraries(_core PRIVATE grayhound_files_objects grayhound_app grayhound_engine grayhound_gpu)

# Static codecs stay hidden inside the extension, so they cannot meet those of Pillow or OpenCV, and
# the wheel needs none from the system. Not every distribution's can be linked in this way.
set(static_options -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--wrap=stdin,--wrap=stdout,--wrap=stderr)
if(GRAYHOUND_STATIC AND NOT DEFINED GRAYHOUND_STATIC_EXTENSION)
  set(archives ${GRAYHOUND_CODECS})
  list(REMOVE_DUPLICATES archives)
  try_compile(GRAYHOUND_STATIC_EXTENSION ${CMAKE_CURRENT_BINARY_DIR}/probe
    ${CMAKE_CURRENT_SOURCE_DIR}/standard_streams.cpp COMPILE_DEFINITIONS -fPIC
    LINK_OPTIONS -shared ${static_options}
    LINK_LIBRARIES -Wl,--whole-archive ${archives} -Wl,--no-whole-archive)
endif()
if(GRAYHOUND_STATIC AND GRAYHOUND_STATIC_EXTENSION)
  target_sources(_core PRIVATE standard_streams.cpp)
  target_link_options(_core PRIVATE ${static_options})
else()
  set_target_properties(_core PROPERTIES GRAYHOUND_SHARED_CODECS ON)
endif()
add_dependencies(_core grayhound)

if(NOT SKBUILD)
  return()
endif()
# The command is the program itself, because a Python launcher would take longer than a small file.
# pip may put it anywhere relative to the package, so each has its own copy of the small modules.
get_property(modules GLOBAL PROPERTY GRAYHOUND_MODULES)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/codecs)
set_target_properties(grayhound PROPERTIES INSTALL_RPATH $ORIGIN/../lib/grayhound)
install(TARGETS grayhound DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
file(REAL_PATH ${GRAYHOUND_SHARED_isal} isal)
foreach(folder grayhound/codecs ${SKBUILD_DATA_DIR}/lib/grayhound)
  if(modules)
    install(TARGETS ${modules} DESTINATION ${folder} COMPONENT python)
  endif()
  # Distributions have no static ISA-L.
  install(FILES ${isal} RENAME libisal.so.2 DESTINATION ${folder} COMPONENT python)
endforeach()
grayhound_notice(isa-l /usr/share/doc/libisal-dev/copyright)
