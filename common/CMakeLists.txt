sonde_library(common/base)
sonde_library(common/abi common_base)
sonde_library(common/wire common_abi lib::cereal lib::xxhash lib::zstd)
# The device's one hot loop is built for speed, whatever the rest is built for.
set_source_files_properties(wire/page_packer.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_include_directories(common_wire PRIVATE $<$<BOOL:${SONDE_STATIC}>:${PROJECT_SOURCE_DIR}/cmake/no_iostream>)
sonde_library(common/options common_wire lib::cli11)
sonde_library(common/link common_options lib::asio lib::mbedtls)
target_compile_definitions(common_link PRIVATE $<$<BOOL:${SONDE_STATIC}>:SONDE_STATIC>)
