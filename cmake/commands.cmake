# A command of sonde is one folder and one line of registration.

# sonde_command(NAME [FOLDER PATH] DEPENDENCY...): builds the folder, host/commands/NAME unless given, which defines
# `Command NAME_command()`. The help lists commands in the order of these calls.
function(sonde_command name)
  sonde_listed(GLOBAL COMMAND host/commands ${ARGV})
endfunction()

# sonde_program(TARGET): a sonde with the commands registered so far. Only their list is compiled for it, as the library
# TARGET_commands.
function(sonde_program target)
  get_property(names GLOBAL PROPERTY SONDE_COMMAND_NAMES)
  get_property(libraries GLOBAL PROPERTY SONDE_COMMAND_LIBRARIES)
  set(declarations "")
  foreach(name IN LISTS names)
    string(APPEND declarations "Command ${name}_command();\n")
  endforeach()
  list(TRANSFORM names APPEND "_command()" OUTPUT_VARIABLE calls)
  list(JOIN calls ", " calls)
  configure_file(${PROJECT_SOURCE_DIR}/host/commands/program.cpp.in ${target}_commands.cpp @ONLY)
  add_library(${target}_commands STATIC ${CMAKE_CURRENT_BINARY_DIR}/${target}_commands.cpp)
  target_link_libraries(${target}_commands PUBLIC ${libraries})
  shrink(${target}_commands)
  add_executable(${target})
  target_link_libraries(${target} PRIVATE host_main ${target}_commands)
endfunction()
