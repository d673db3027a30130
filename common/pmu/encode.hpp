#pragma once

#include <array>

#include "common/pmu/spec.hpp"
#include "common/wire/counters.hpp"

namespace sonde {

// config, config1 and config2 of a perf_event_attr.
using ConfigWords = std::array<std::uint64_t, 3>;

// Where a term's value goes: its lowest bit to the mask's lowest, and so on up.
struct TermFormat {
  std::size_t word = 0;
  std::uint64_t mask = 0;

  std::uint64_t maximum() const;
  std::uint64_t place(std::uint64_t value) const;
};

// From the text of a format file, such as "config:0-7,21".
std::optional<TermFormat> parse_term_format(std::string_view text);

// Of terms with the same name, the last holds. Throws SetupError, naming `event`, for one that the PMU cannot place.
ConfigWords encode_terms(const std::vector<Term>& terms, const wire::PmuFolder& pmu, const std::string& event);

}  // namespace sonde
