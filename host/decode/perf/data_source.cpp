#include "host/decode/perf/data_source.hpp"

#include <linux/perf_event.h>

#include <array>
#include <utility>

namespace sonde {
namespace {

MemoryOperation operation_in(std::uint64_t flags) {
  if ((flags & PERF_MEM_OP_LOAD) != 0) return MemoryOperation::load;
  if ((flags & PERF_MEM_OP_STORE) != 0) return MemoryOperation::store;
  if ((flags & PERF_MEM_OP_PFETCH) != 0) return MemoryOperation::prefetch;
  return (flags & PERF_MEM_OP_EXEC) != 0 ? MemoryOperation::fetch : MemoryOperation::unknown;
}

MemoryLevel numbered_level(std::uint64_t number) {
  using enum MemoryLevel;
  // PERF_MEM_LVLNUM_*, as of Linux 6.12. 5 is the L2's miss buffer, and 6 a cache on the memory's side.
  constexpr std::array levels{unknown,  l1,  l2, l3,    l4,          fill_buffer, cache,      unknown,
                              uncached, cxl, io, cache, fill_buffer, ram,         persistent, unknown};
  return levels.at(static_cast<std::size_t>(number));
}

constexpr std::uint64_t remote_ram_flags = PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2;
constexpr std::uint64_t remote_cache_flags = PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2;

// The nearest, where a driver sets several because it cannot tell them apart.
MemoryLevel flagged_level(std::uint64_t flags) {
  using enum MemoryLevel;
  constexpr auto levels = std::to_array<std::pair<std::uint64_t, MemoryLevel>>({
      {PERF_MEM_LVL_L1, l1},
      {PERF_MEM_LVL_LFB, fill_buffer},
      {PERF_MEM_LVL_L2, l2},
      {PERF_MEM_LVL_L3, l3},
      {PERF_MEM_LVL_LOC_RAM | remote_ram_flags, ram},
      {remote_cache_flags, cache},
      {PERF_MEM_LVL_IO, io},
      {PERF_MEM_LVL_UNC, uncached},
  });
  for (const auto& [flag, level] : levels) {
    if ((flags & flag) != 0) return level;
  }
  return unknown;
}

}  // namespace

DataSource decode_data_source(std::uint64_t bits) {
  const auto field = [&](int shift, int width) { return bits >> shift & ((std::uint64_t{1} << width) - 1); };
  const auto flags = field(PERF_MEM_LVL_SHIFT, 14);
  const auto snoop = field(PERF_MEM_SNOOP_SHIFT, 5);
  const auto snoop_more = field(PERF_MEM_SNOOPX_SHIFT, 2);

  DataSource source;
  source.operation = operation_in(field(PERF_MEM_OP_SHIFT, 5));
  // Newer drivers give a number as well as the flags, or in their place.
  source.level = flagged_level(flags);
  if (source.level == MemoryLevel::unknown) source.level = numbered_level(field(PERF_MEM_LVLNUM_SHIFT, 4));
  source.missed = (flags & (PERF_MEM_LVL_MISS | PERF_MEM_LVL_HIT)) == PERF_MEM_LVL_MISS;
  // "Remote" at the first step of hops is another core of the same node. Before Zen 4, AMD flags a cache of the same
  // node as both an L3 and a remote cache (arch/x86/events/amd/ibs.c).
  const auto hops = field(PERF_MEM_HOPS_SHIFT, 3);
  source.remote = (field(PERF_MEM_REMOTE_SHIFT, 1) != 0 && hops != PERF_MEM_HOPS_0) ||
                  ((flags & (remote_ram_flags | remote_cache_flags)) != 0 && (flags & PERF_MEM_LVL_L3) == 0);
  source.snoop_known = (snoop & ~std::uint64_t{PERF_MEM_SNOOP_NA}) != 0 || snoop_more != 0;
  source.hitm = (snoop & PERF_MEM_SNOOP_HITM) != 0;
  source.peer = (snoop_more & PERF_MEM_SNOOPX_PEER) != 0;
  source.locked = (field(PERF_MEM_LOCK_SHIFT, 2) & PERF_MEM_LOCK_LOCKED) != 0;
  return source;
}

std::string_view name_of(MemoryOperation operation) {
  constexpr auto names = std::to_array<std::string_view>({"unknown", "load", "store", "prefetch", "fetch"});
  return names.at(static_cast<std::size_t>(operation));
}

std::string_view name_of(MemoryLevel level) {
  constexpr auto names = std::to_array<std::string_view>({"unknown", "L1", "fill buffer", "L2", "L3", "L4", "cache",
                                                          "RAM", "persistent memory", "CXL", "I/O", "uncached"});
  return names.at(static_cast<std::size_t>(level));
}

std::string data_source_text(const DataSource& source) {
  std::string text{source.operation == MemoryOperation::unknown ? "access" : name_of(source.operation)};
  if (source.level != MemoryLevel::unknown) {
    text.append(source.remote ? ", remote " : ", ").append(name_of(source.level)).append(source.missed ? " miss" : "");
  }
  if (source.hitm) text += ", HITM";
  if (source.peer) text += ", from a peer";
  if (source.locked) text += ", locked";
  return text;
}

}  // namespace sonde
