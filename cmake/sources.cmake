# A source of the daemon is one folder and one line.

# sonde_source(NAME [FOLDER PATH] DEPENDENCY...): builds the folder, daemon/sources/NAME unless given, which defines
# `SourceType NAME_source()`, and lists it for the next sonde_daemon().
function(sonde_source name)
  sonde_listed(DIRECTORY SOURCE daemon/sources ${ARGV})
endfunction()

# sonde_daemon(TARGET): sonded, with the sources that this CMakeLists.txt has listed.
function(sonde_daemon target)
  get_property(names DIRECTORY PROPERTY SONDE_SOURCE_NAMES)
  get_property(libraries DIRECTORY PROPERTY SONDE_SOURCE_LIBRARIES)
  list(TRANSFORM names APPEND "_source()" OUTPUT_VARIABLE calls)
  list(JOIN calls ", " calls)
  configure_file(${PROJECT_SOURCE_DIR}/daemon/main.cpp.in ${target}.cpp @ONLY)
  add_executable(${target} ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp
                 $<$<BOOL:${SONDE_STATIC}>:${PROJECT_SOURCE_DIR}/daemon/terminate.cpp>)
  target_link_libraries(${target} PRIVATE daemon_cli ${libraries})
  shrink(${target})
endfunction()
