#include "host/commands/c2c/contention.hpp"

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

struct OffsetUse {
  std::set<AccessingThread> threads;
  std::uint64_t contended = 0;
  bool written = false;
};

Sharing::Verdict sharing_verdict(const Sharing& sharing) {
  using enum Sharing::Verdict;
  const auto loads = sharing.true_loads + sharing.false_loads;
  if (loads == 0) return none;
  if (sharing.threads < 2) return unknown;
  // Sampling may catch only one of an offset's users, so a side needs more than a tenth to count.
  if (sharing.false_loads <= loads / 10) return true_sharing;
  return sharing.true_loads <= loads / 10 ? false_sharing : mixed;
}

// Nothing, which is less than any amount, for a column that is no amount or has no value.
template <class Row>
std::optional<std::uint64_t> amount_in_column(const Row& row, const ContentionOrder& order) {
  switch (order.by) {
    case ContentionOrder::By::count:
      return row.counts[order.count];
    case ContentionOrder::By::weight:
      return row.counts.load_weight.value();
    case ContentionOrder::By::contended_weight:
      return row.counts.contended_weight.value();
    case ContentionOrder::By::cpus:
      return row.cpus.size();
    default:
      return std::nullopt;
  }
}

template <class Row>
std::strong_ordering larger_amounts_first(const Row& left, const Row& right, const ContentionOrder& order) {
  const auto amounts = [&](const Row& row) {
    return std::tuple{amount_in_column(row, order), row.counts.hitm_periods, row.counts.peer_periods};
  };
  return amounts(right) <=> amounts(left);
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

Sharing judge_sharing(const std::vector<LineDetail>& details) {
  Sharing sharing;
  std::map<std::uint32_t, OffsetUse> uses;
  std::set<AccessingThread> threads;
  for (const LineDetail& detail : details) {
    OffsetUse& use = uses[detail.offset];
    use.threads.insert(detail.thread);
    threads.insert(detail.thread);
    use.contended += detail.counts.contended;
    // A locked load is the first half of an atomic update.
    if (detail.counts[AccessCount::stores] != 0 || detail.counts[AccessCount::locked] != 0) {
      use.written = sharing.writes_seen = true;
    }
  }
  sharing.threads = threads.size();

  const std::pair<const std::uint32_t, OffsetUse>* before = nullptr;
  for (const auto& entry : uses) {
    const auto& [offset, use] = entry;
    const bool is_common = use.threads.size() > 1;
    const bool is_true = is_common && (use.written || !sharing.writes_seen);
    (is_true ? sharing.true_loads : sharing.false_loads) += use.contended;
    (is_true ? sharing.true_offsets : is_common ? sharing.read_offsets : sharing.own_offsets).push_back(offset);
    if (use.written) sharing.written_offsets.push_back(offset);
    if (before != nullptr && before->second.threads != use.threads) {
      sharing.least_gap = std::min(sharing.least_gap.value_or(UINT32_MAX), offset - before->first);
    }
    before = &entry;
  }
  sharing.verdict = sharing_verdict(sharing);
  return sharing;
}

bool ContentionOrder::operator()(const CacheLine& left, const CacheLine& right) const {
  if (by == By::address && left.address != right.address) return left.address < right.address;
  const auto amounts = larger_amounts_first(left, right, *this);
  return std::is_neq(amounts) ? std::is_lt(amounts) : left.address < right.address;
}

bool ContentionOrder::operator()(const LineDetail& left, const LineDetail& right) const {
  if (by == By::address && left.offset != right.offset) return left.offset < right.offset;
  if (by == By::thread && left.thread != right.thread) return left.thread < right.thread;
  if (by == By::code && left.code.address != right.code.address) return left.code.address < right.code.address;
  if (by == By::symbol && left.code.symbol != right.code.symbol) {
    return left.code.symbol && (!right.code.symbol || *left.code.symbol < *right.code.symbol);
  }
  if (const auto amounts = larger_amounts_first(left, right, *this); std::is_neq(amounts)) return std::is_lt(amounts);
  return std::tie(left.offset, left.thread, left.code.address) <
         std::tie(right.offset, right.thread, right.code.address);
}

std::vector<NamedContentionOrder> contention_orders() {
  using By = ContentionOrder::By;
  std::vector<NamedContentionOrder> orders{{"share", {}},
                                           {"address", {By::address}},
                                           {"offset", {By::address}},
                                           {"thread", {By::thread}},
                                           {"code", {By::code}},
                                           {"symbol", {By::symbol}},
                                           {"cpus", {By::cpus}},
                                           {"weight", {By::weight}},
                                           {"contended_weight", {By::contended_weight}}};
  for (std::size_t i = 0; i < access_count_names.size(); ++i) {
    orders.push_back({access_count_names[i], {By::count, static_cast<AccessCount>(i)}});
  }
  return orders;
}

void sort_contention(Contention& contention, const ContentionOrder& order) {
  std::ranges::stable_sort(contention.lines, order);
  for (CacheLine& line : contention.lines) std::ranges::stable_sort(line.details, order);
}

}  // namespace sonde
