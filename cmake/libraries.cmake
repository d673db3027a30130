# Third-party libraries, each as a target named lib::NAME. The toolchain file says where they are sought. Those in
# toolchains/ name no sysroot, so the build machine's header-only libraries serve every architecture.

if(SONDE_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()

function(header_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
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
header_library(xxhash xxhash.h XXH_INLINE_ALL)

if(SONDE_ZSTD_SOURCE)
  file(GLOB zstd_sources ${SONDE_ZSTD_SOURCE}/lib/common/*.c ${SONDE_ZSTD_SOURCE}/lib/compress/*.c
       ${SONDE_ZSTD_SOURCE}/lib/decompress/*.c)
  add_library(zstd_trimmed STATIC ${zstd_sources})
  target_include_directories(zstd_trimmed SYSTEM PUBLIC ${SONDE_ZSTD_SOURCE}/lib)
  target_compile_definitions(zstd_trimmed PRIVATE ZSTD_LEGACY_SUPPORT=0 ZSTD_DISABLE_ASM ZSTD_NO_TRACE
                             ZSTD_STRIP_ERROR_STRINGS HUF_FORCE_DECOMPRESS_X1 ZSTD_FORCE_DECOMPRESS_SEQUENCES_SHORT)
  target_compile_options(zstd_trimmed PRIVATE -O2)
  # Only the fast match finder ever runs, and with no dictionary. It takes the others' places in zstd's table, so that
  # the linker drops them, and what else never runs or is not hot is built for size.
  file(GLOB zstd_headers ${SONDE_ZSTD_SOURCE}/lib/compress/zstd_*.h)
  foreach(header IN LISTS zstd_headers)
    file(READ ${header} text)
    string(REGEX MATCHALL "ZSTD_compressBlock_(greedy|lazy|bt|doubleFast|fast_dictMatchState)[A-Za-z0-9_]*" names "${text}")
    list(TRANSFORM names APPEND =ZSTD_compressBlock_fast)
    set_property(SOURCE ${SONDE_ZSTD_SOURCE}/lib/compress/zstd_compress.c APPEND PROPERTY COMPILE_DEFINITIONS ${names})
  endforeach()
  list(FILTER zstd_sources INCLUDE REGEX "(lazy|opt|ldm|double_fast|superblock|decompress[a-z_]*)\\.c$")
  set_source_files_properties(${zstd_sources} PROPERTIES COMPILE_OPTIONS "-Os" COMPILE_DEFINITIONS ZSTD_NO_INLINE)
  set_target_properties(zstd_trimmed PROPERTIES UNITY_BUILD OFF)
  add_library(lib::zstd ALIAS zstd_trimmed)
else()
  binary_library(zstd zstd.h)
endif()

if(SONDE_MBEDTLS_SOURCE)
  set(mbedtls_sources bignum bignum_core chacha20 chachapoly cipher cipher_wrap constant_time ecdh ecp ecp_curves md
      platform_util poly1305 sha256 ssl_ciphersuites ssl_client ssl_msg ssl_tls ssl_tls12_client ssl_tls12_server)
  list(TRANSFORM mbedtls_sources REPLACE ".+" "${SONDE_MBEDTLS_SOURCE}/library/\\0.c")
  add_library(mbedtls_trimmed STATIC ${mbedtls_sources})
  target_include_directories(mbedtls_trimmed SYSTEM PUBLIC ${SONDE_MBEDTLS_SOURCE}/include)
  target_include_directories(mbedtls_trimmed PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_definitions(mbedtls_trimmed PUBLIC MBEDTLS_CONFIG_FILE="cmake/mbedtls_config.h")
  # Every byte that is sent passes through the cipher, so it alone is built for speed.
  target_compile_options(mbedtls_trimmed PRIVATE -Os)
  list(FILTER mbedtls_sources INCLUDE REGEX "(chacha20|poly1305)\\.c$")
  # GCC's early scheduling makes ARM32 spill the cipher's state, which adds a fifth to its work.
  set_source_files_properties(${mbedtls_sources} PROPERTIES COMPILE_OPTIONS "-O3;$<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>")
  set_target_properties(mbedtls_trimmed PROPERTIES UNITY_BUILD OFF)  # Its files reuse local names.
  add_library(lib::mbedtls ALIAS mbedtls_trimmed)
else()
  binary_library(mbedcrypto mbedtls/md.h)
  binary_library(mbedx509 mbedtls/x509.h)
  binary_library(mbedtls mbedtls/ssl.h)
  target_link_libraries(lib::mbedtls INTERFACE lib::mbedx509 lib::mbedcrypto)
endif()

if(SONDE_HOST)
  header_library(json nlohmann/json.hpp)
  header_library(protozero protozero/pbf_writer.hpp)
  binary_library(fmt fmt/format.h)
  binary_library(elf libelf.h)
  binary_library(dw elfutils/libdw.h)
  binary_library(iberty libiberty/demangle.h)
  binary_library(capstone capstone/capstone.h)
  binary_library(z zlib.h)
  binary_library(deflate libdeflate.h)
  binary_library(sqlite3 sqlite3.h)
  binary_library(lzma lzma.h)
  header_library(debuginfod elfutils/debuginfod.h)
endif()
