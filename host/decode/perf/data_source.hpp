#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sonde {

enum class MemoryOperation : std::uint8_t { unknown, load, store, prefetch, fetch };

enum class MemoryLevel : std::uint8_t {
  unknown,
  l1,
  fill_buffer,  // On its way into the L1 or the L2 already, for an earlier miss.
  l2,
  l3,
  l4,
  cache,  // Of no stated level.
  ram,
  persistent,
  cxl,
  io,
  uncached,
};

// What a perf_mem_data_src says, from whichever of its two generations of fields the PMU's driver fills.
struct DataSource {
  MemoryOperation operation = MemoryOperation::unknown;
  MemoryLevel level = MemoryLevel::unknown;
  bool missed = false;       // The data was not at that level, and where it came from is not told.
  bool remote = false;       // On another node.
  bool snoop_known = false;  // The CPU tells what the other cores' caches answered.
  bool hitm = false;         // Another core's cache held the line modified.
  bool peer = false;         // Another core's cache supplied the line, modified or not.
  bool locked = false;
};

DataSource decode_data_source(std::uint64_t bits);

std::string_view name_of(MemoryOperation operation);
std::string_view name_of(MemoryLevel level);
// "load, remote cache, HITM".
std::string data_source_text(const DataSource& source);

}  // namespace sonde
