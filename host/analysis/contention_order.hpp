#pragma once

#include "host/analysis/contention.hpp"

namespace sonde {

// A column to order both tables by. Amounts go largest first; addresses, IDs and names smallest first.
struct ContentionOrder {
  enum class By : std::uint8_t { share, count, weight, contended_weight, cpus, address, thread, code, symbol };

  // Ties go by the periods of HITM, then of peer loads, then by address or by offset, thread and code. So do the lines
  // where the column is one that only details have.
  bool operator()(const CacheLine& left, const CacheLine& right) const;
  bool operator()(const LineDetail& left, const LineDetail& right) const;

  By by = By::share;
  AccessCount count = AccessCount::hitm;
};

struct NamedContentionOrder {
  std::string_view name;
  ContentionOrder order;
};
std::vector<NamedContentionOrder> contention_orders();

// What still ties keeps its place.
void sort_contention(Contention& contention, const ContentionOrder& order);

}  // namespace sonde
