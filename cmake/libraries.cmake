# Third-party libraries, each as a target named lib::NAME.

# Header-only libraries serve every architecture from the build machine's own include folder.
function(header_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED CMAKE_FIND_ROOT_PATH_BOTH)
  add_library(lib::${name} INTERFACE IMPORTED)
  target_include_directories(lib::${name} INTERFACE ${${name}_INCLUDE_DIR})
  target_compile_definitions(lib::${name} INTERFACE ${ARGN})
endfunction()

function(binary_library name header)
  header_library(${name} ${header})
  find_library(${name}_LIBRARY ${name} REQUIRED)
  target_link_libraries(lib::${name} INTERFACE ${${name}_LIBRARY})
endfunction()

find_package(Threads REQUIRED)
header_library(asio asio.hpp ASIO_STANDALONE ASIO_NO_DEPRECATED)
header_library(cereal cereal/cereal.hpp)
header_library(cli11 CLI/CLI.hpp)
header_library(xxhash xxhash.h XXH_INLINE_ALL)

if(SONDE_ZSTD_SOURCE)
  file(GLOB zstd_sources ${SONDE_ZSTD_SOURCE}/lib/common/*.c ${SONDE_ZSTD_SOURCE}/lib/compress/*.c
       ${SONDE_ZSTD_SOURCE}/lib/decompress/*.c)
  add_library(zstd_trimmed STATIC ${zstd_sources})
  target_include_directories(zstd_trimmed SYSTEM PUBLIC ${SONDE_ZSTD_SOURCE}/lib)
  target_compile_definitions(zstd_trimmed PRIVATE ZSTD_LEGACY_SUPPORT=0 ZSTD_DISABLE_ASM ZSTD_NO_TRACE
                             ZSTD_STRIP_ERROR_STRINGS HUF_FORCE_DECOMPRESS_X1 ZSTD_FORCE_DECOMPRESS_SEQUENCES_SHORT)
  # Only the fast match finder ever runs, so the others are built for size.
  target_compile_options(zstd_trimmed PRIVATE -O2)
  list(FILTER zstd_sources INCLUDE REGEX "(lazy|opt|ldm|double_fast|superblock|decompress[a-z_]*)\\.c$")
  set_source_files_properties(${zstd_sources} PROPERTIES COMPILE_OPTIONS "-Os" COMPILE_DEFINITIONS ZSTD_NO_INLINE)
  add_library(lib::zstd ALIAS zstd_trimmed)
else()
  binary_library(zstd zstd.h)
endif()

if(SONDE_HOST)
  header_library(json nlohmann/json.hpp)
  binary_library(fmt fmt/format.h)
  binary_library(elf libelf.h)
  binary_library(dw elfutils/libdw.h)
  binary_library(iberty libiberty/demangle.h)
  binary_library(z zlib.h)
  binary_library(lzma lzma.h)
  header_library(debuginfod elfutils/debuginfod.h)
endif()
