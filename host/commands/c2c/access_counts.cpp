#include "host/commands/c2c/access_counts.hpp"

#include <algorithm>

namespace sonde {
namespace {

AccessCount load_level_of(const DataSource& source) {
  using enum AccessCount;
  if (source.hitm) return source.remote ? remote_hitm : local_hitm;
  if (source.missed) return load_unknown;
  const auto in_cache = [&](AccessCount local) { return source.remote ? load_remote_cache : local; };
  switch (source.level) {
    case MemoryLevel::unknown:
      return load_unknown;
    case MemoryLevel::l1:
      return in_cache(load_l1);
    case MemoryLevel::fill_buffer:
      return in_cache(load_fill_buffer);
    case MemoryLevel::l2:
      return in_cache(load_l2);
    case MemoryLevel::l3:
    case MemoryLevel::l4:
    case MemoryLevel::cache:
      return in_cache(load_llc);
    case MemoryLevel::ram:
      return source.remote ? load_remote_ram : load_local_ram;
    default:
      return load_other;
  }
}

AccessCount store_level_of(const DataSource& source) {
  using enum AccessCount;
  if (source.level == MemoryLevel::l1) return source.missed ? store_l1_miss : store_l1_hit;
  return source.level == MemoryLevel::unknown ? store_unknown : store_other;
}

}  // namespace

void MeanWeight::add(std::uint64_t weight) {
  if (weight == 0) return;
  sum += std::min(weight, UINT64_MAX - sum);
  ++count;
}

void AccessCounts::add(const DataSource& source, std::uint64_t weight, std::uint64_t period) {
  using enum AccessCount;
  AccessCounts& counts = *this;
  ++counts[records];
  if (source.locked) ++counts[locked];
  if (source.operation == MemoryOperation::store) {
    ++counts[stores];
    ++counts[store_level_of(source)];
    return;
  }
  ++counts[loads];
  ++counts[load_level_of(source)];
  load_weight.add(weight);
  if (source.hitm) {
    ++counts[hitm];
    hitm_periods.add(period);
  }
  if (source.peer) {
    peer_periods.add(period);
    ++counts[peer];
    ++counts[source.remote ? remote_peer : local_peer];
  }
  if (is_contended(source)) {
    ++contended;
    contended_weight.add(weight);
  }
}

}  // namespace sonde
