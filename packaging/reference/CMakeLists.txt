# Two programs, because the daemon's code and the host's are never linked together.
foreach(side host daemon)
  add_executable(${side}_tables ${side}_tables.cpp)
  target_link_libraries(${side}_tables PRIVATE lib::json)
  target_compile_options(${side}_tables PRIVATE -O0)
  set_target_properties(${side}_tables PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/reference)
endforeach()
target_link_libraries(host_tables PRIVATE sonde_commands)
target_link_libraries(daemon_tables PRIVATE daemon_cli)
