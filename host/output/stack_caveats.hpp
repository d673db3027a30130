#pragma once

#include "host/pass/stacks.hpp"

// What stayed unknown, unverified or cut, in the same words for every command and export.
namespace sonde {

// What happened, then any details and the remedy.
std::vector<std::string> doubt_clauses(const CountedDoubt& counted);

// What was unverified, unknown or cut. Each entry says what happened, then any details and the remedy.
struct ShortfallList {
  std::string_view heading;
  std::string_view opening;  // For an entry that stands without the heading.
  std::vector<std::vector<std::string>> entries;
};
// Only lists that have entries.
std::vector<ShortfallList> shortfall_lists(const Shortfalls& shortfalls);
// The same, one sentence each.
std::vector<std::string> shortfall_sentences(const Shortfalls& shortfalls);

// Those sentences, and the symbolizer's warnings. `samples` has the number of samples of each stack.
std::vector<std::string> stack_caveats(const NamedStacks& named, const std::vector<std::uint64_t>& samples);

}  // namespace sonde
