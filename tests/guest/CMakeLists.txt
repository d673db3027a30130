# The programs that run in the guests. They are linked dynamically, as a device's programs are.
set_property(DIRECTORY PROPERTY LINK_OPTIONS -Wl,--as-needed -static-libgcc)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/guest)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/guest)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH /opt/bin)
add_compile_options(-O2 -g -fno-exceptions -fno-sanitize=all)
add_link_options(-fno-sanitize=all)

add_library(spin SHARED programs/spin_library.cpp)
target_link_libraries(spin PRIVATE sonde_settings)
foreach(program workload replacement)
  add_executable(${program} programs/workload.cpp)
  target_link_libraries(${program} PRIVATE spin sonde_settings)
endforeach()
target_compile_definitions(replacement PRIVATE SPIN_IN_PROGRAM=spin_in_replacement)

add_executable(chain programs/chain.cpp)
target_compile_options(chain PRIVATE -fno-optimize-sibling-calls)
target_link_libraries(chain PRIVATE sonde_settings)

foreach(program floats secretive)
  add_executable(${program} programs/${program}.c)
  target_compile_options(${program} PRIVATE -fno-optimize-sibling-calls)
  target_link_libraries(${program} PRIVATE sonde_settings)
endforeach()

add_executable(deep programs/deep.c)
target_compile_options(deep PRIVATE -fno-optimize-sibling-calls -fno-stack-clash-protection)
target_link_libraries(deep PRIVATE sonde_settings)

# Without build IDs, and alike in all but one function's name.
foreach(name first other)
  add_executable(${name}_unmarked programs/workload.cpp)
  target_link_libraries(${name}_unmarked PRIVATE spin sonde_settings)
  target_compile_definitions(${name}_unmarked PRIVATE SPIN_IN_PROGRAM=spin_in_${name})
  target_link_options(${name}_unmarked PRIVATE -Wl,--build-id=none)
endforeach()

add_executable(jit programs/jit.c)
target_link_libraries(jit PRIVATE sonde_settings)

add_executable(held_up programs/held_up.cpp)
target_link_libraries(held_up PRIVATE sonde_settings)

add_executable(start_meter programs/start_meter.cpp)
target_link_libraries(start_meter PRIVATE sonde_settings)

add_executable(strain programs/strain.cpp)
target_link_libraries(strain PRIVATE sonde_settings)

add_executable(player programs/player.c)
target_link_libraries(player PRIVATE sonde_settings)

add_executable(counted programs/counted.cpp)
target_link_libraries(counted PRIVATE sonde_settings)

add_executable(old_kernel programs/old_kernel.cpp)
target_link_libraries(old_kernel PRIVATE sonde_settings)

# Static, so that it shares no page with the recorder whose PSS it reads.
add_executable(meter programs/meter.cpp)
target_link_libraries(meter PRIVATE sonde_settings)
target_link_options(meter PRIVATE -static -s)
set_property(TARGET meter PROPERTY INSTALL_RPATH "")

# A daemon with perf's old fault planted in it, to show that the Valgrind test can fail.
if(TARGET sonded AND NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES sanitize)
  set(original ${PROJECT_SOURCE_DIR}/daemon/sources/proc/proc_scan.cpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} code)
  string(REPLACE ".generation = 0," ".generation = *new std::uint64_t," code "${code}")
  file(GENERATE OUTPUT proc_scan_unset.cpp CONTENT "${code}")
  get_target_property(others daemon_sources_proc SOURCES)
  list(REMOVE_ITEM others ${original})
  add_executable(sonded_unset_generation ${PROJECT_BINARY_DIR}/daemon/sonded.cpp ${others}
                 ${CMAKE_CURRENT_BINARY_DIR}/proc_scan_unset.cpp)
  target_compile_options(sonded_unset_generation PRIVATE -O0 -fexceptions)
  target_link_libraries(sonded_unset_generation PRIVATE $<TARGET_PROPERTY:sonded,LINK_LIBRARIES>)
endif()
