#include "common/pmu/encode.hpp"

#include <algorithm>
#include <bit>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/pmu/device.hpp"

namespace sonde {
namespace {

std::optional<std::size_t> config_word(std::string_view name) {
  constexpr auto words = std::to_array<std::string_view>({"config", "config1", "config2"});
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (same_name(name, words[i])) return i;
  }
  return std::nullopt;
}

std::string in_both_bases(std::uint64_t value) {
  return value < 10 ? std::to_string(value) : std::to_string(value) + " (" + hex_term(value) + ")";
}

[[noreturn]] void refuse_term(const std::string& event, const std::string& cause, const std::string& remedy) {
  throw SetupError{printable("cannot encode " + event + ": " + cause), printable(remedy)};
}

TermFormat format_of_term(const std::string& term, const wire::PmuFolder& pmu, const std::string& event) {
  const auto* const file = find_pmu_file(pmu, "format/" + term);
  if (file == nullptr) {
    if (const auto word = config_word(term)) return {*word, UINT64_MAX};
    auto known = pmu_file_names(pmu, "format");
    for (const auto* const always : {"config", "config1", "config2"}) known.emplace_back(always);
    refuse_term(event, "the format of " + pmu.name + " has no term " + term, "its terms are " + join(known, ", "));
  }
  const auto format = parse_term_format(file->text);
  if (!format) {
    refuse_term(event, "the format of " + pmu.name + " gives " + term + " as \"" + file->text + "\"",
                "Sonde can set bits 0 to 63 of config, config1 and config2, written as in config:0-7,21");
  }
  return *format;
}

}  // namespace

std::uint64_t TermFormat::maximum() const { return mask == 0 ? 0 : UINT64_MAX >> (64 - std::popcount(mask)); }

std::uint64_t TermFormat::place(std::uint64_t value) const {
  std::uint64_t placed = 0;
  for (auto rest = mask; rest != 0; rest &= rest - 1, value >>= 1) placed |= (value & 1) << std::countr_zero(rest);
  return placed;
}

std::optional<TermFormat> parse_term_format(std::string_view text) {
  const auto word = config_word(trim(take_until(text, ':')));
  text = trim(text);
  if (!word || text.empty() || text.ends_with(',')) return std::nullopt;
  TermFormat format{*word, 0};
  while (!text.empty()) {
    const auto range = take_until(text, ',');
    const auto dash = range.find('-');
    const auto low = parse_number<unsigned>(trim(range.substr(0, dash)));
    const auto high = dash == std::string_view::npos ? low : parse_number<unsigned>(trim(range.substr(dash + 1)));
    if (!low || !high || *low > *high || *high > 63) return std::nullopt;
    format.mask |= (UINT64_MAX >> (63 - *high)) & (UINT64_MAX << *low);
  }
  return format;
}

ConfigWords encode_terms(const std::vector<Term>& terms, const wire::PmuFolder& pmu, const std::string& event) {
  ConfigWords words{};
  ConfigWords whole{};  // From terms that give a whole word. The others replace their bits in it.
  ConfigWords named{};
  for (auto term = terms.begin(); term != terms.end(); ++term) {
    if (std::any_of(term + 1, terms.end(), [&](const Term& later) { return same_name(later.name, term->name); })) {
      continue;
    }
    const auto value = parse_term_value(term->value.value_or("1"));
    if (!value) {
      refuse_term(event, "it needs a value for " + term->name,
                  "write " + pmu.name + "/EVENT," + term->name + "=VALUE/");
    }
    const auto format = format_of_term(term->name, pmu, event);
    if (*value > format.maximum()) {
      refuse_term(event, "the value " + in_both_bases(*value) + " is too wide for the term " + term->name,
                  "the maximum on " + pmu.name + " is " + in_both_bases(format.maximum()));
    }
    if (format.mask == UINT64_MAX) {
      whole[format.word] = *value;
      continue;
    }
    named[format.word] |= format.mask;
    // Never cleared first: some drivers' terms overlap, as occ_edge does others in intel/uncore_snbep.c.
    words[format.word] |= format.place(*value);
  }
  for (std::size_t i = 0; i < words.size(); ++i) words[i] |= whole[i] & ~named[i];
  return words;
}

}  // namespace sonde
