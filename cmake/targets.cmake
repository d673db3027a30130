# One target a folder. A target is named after its path: host/model is host_model.

include(${CMAKE_CURRENT_LIST_DIR}/folders.cmake)

add_library(sonde_settings INTERFACE)
target_include_directories(sonde_settings INTERFACE ${PROJECT_SOURCE_DIR})
# 64-bit offsets and times keep stat and readdir working on 32-bit devices.
target_compile_definitions(sonde_settings INTERFACE _FILE_OFFSET_BITS=64 _TIME_BITS=64 _GNU_SOURCE
                           SONDE_VERSION="${PROJECT_VERSION}")
# -Wno-psabi: GCC notes on ARM32 that it passes some structs differently from GCC 6.
target_compile_options(sonde_settings INTERFACE -Wall -Wextra -Wconversion -Wno-psabi $<$<BOOL:${SONDE_WERROR}>:-Werror>)
# In a unity build, GCC takes each source for a header.
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(sonde_settings INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()
target_link_libraries(sonde_settings INTERFACE Threads::Threads)

macro(folder_target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  string(REPLACE / _ target ${folder})
endmacro()

# shrink(TARGET): for what goes into our programs, and not for the tests' own code. A static program is linked at a fixed
# address, so code that could run at any is only longer.
function(shrink target)
  target_compile_options(${target} PRIVATE $<$<BOOL:${SONDE_STATIC}>:-fno-pie>)
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${SONDE_LTO})
endfunction()

foreach(library zstd_trimmed mbedtls_trimmed)
  if(TARGET ${library})
    shrink(${library})
  endif()
endforeach()

# sonde_library(FOLDER DEPENDENCY...): every source file of the folder, as a static library.
function(sonde_library folder)
  folder_target(${folder})
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC sonde_settings ${ARGN})
  own_folder(${target} ${folder})
  shrink(${target})
endfunction()

# sonde_listed(SCOPE KIND PARENT NAME [FOLDER PATH] DEPENDENCY...): a library in PARENT/NAME, unless its folder is given,
# which depends on PARENT's. It joins the lists SONDE_KIND_NAMES and SONDE_KIND_LIBRARIES of SCOPE.
function(sonde_listed scope kind parent name)
  cmake_parse_arguments(PARSE_ARGV 4 arg "" FOLDER "")
  if(NOT arg_FOLDER)
    set(arg_FOLDER ${parent}/${name})
  endif()
  string(REPLACE / _ parent_library ${parent})
  sonde_library(${arg_FOLDER} ${parent_library} ${arg_UNPARSED_ARGUMENTS})
  string(REPLACE / _ library ${arg_FOLDER})
  set_property(${scope} APPEND PROPERTY SONDE_${kind}_NAMES ${name})
  set_property(${scope} APPEND PROPERTY SONDE_${kind}_LIBRARIES ${library})
endfunction()

# sonde_test(FOLDER DEPENDENCY...): every source file of the folder, as one Catch2 program.
# With HAS_OPTIONAL, the cases tagged [optional] are a test of their own, skipped if one lacks a file or a compiler.
function(sonde_test folder)
  cmake_parse_arguments(PARSE_ARGV 1 test HAS_OPTIONAL "" "")
  folder_target(${folder})
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE tests_support ${test_UNPARSED_ARGUMENTS})
  # Optimizing Catch2's macros takes longer than running them.
  target_compile_options(${target} PRIVATE -O0 -g1)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  set(command ${target} --warn NoAssertions)
  set(names ${folder})
  if(test_HAS_OPTIONAL)
    list(APPEND names ${folder}:optional)
    add_test(NAME ${folder}:optional COMMAND ${command} [optional])
    set_tests_properties(${folder}:optional PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped in part, and nothing failed")
    list(APPEND command ~[optional])
  endif()
  add_test(NAME ${folder} COMMAND ${command})
  set_tests_properties(${names} PROPERTIES FAIL_REGULAR_EXPRESSION "No tests ran")
  set_property(TEST ${folder} APPEND PROPERTY FAIL_REGULAR_EXPRESSION "SKIPPED: ")
  set_tests_properties(${names} PROPERTIES ENVIRONMENT
    "SONDE_SOURCE=${PROJECT_SOURCE_DIR};RC_PARAMS=seed=1;XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache;DEBUGINFOD_URLS=")
endfunction()

# sonde_fuzzer(NAME DEPENDENCY...): tests/fuzz/NAME.cpp. Without libFuzzer, it replays tests/fuzz/cases/NAME as a test.
function(sonde_fuzzer name)
  add_executable(fuzz_${name} ${PROJECT_SOURCE_DIR}/tests/fuzz/${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE sonde_settings ${ARGN})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  if(SONDE_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE tests_fuzz_replay)
    add_test(NAME tests/fuzz/${name} COMMAND fuzz_${name} ${PROJECT_SOURCE_DIR}/tests/fuzz/cases/${name})
  endif()
endfunction()
