#include "common/pmu/spec.hpp"

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

bool is_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c > ' ' && c < 0x7f; }) &&
         text.find_first_of("{}/,=") == std::string_view::npos;
}

class SpecParser {
 public:
  explicit SpecParser(std::string_view spec) : whole_{spec}, rest_{spec} {}

  std::vector<GroupSpec> list() {
    std::vector<GroupSpec> groups;
    do groups.push_back(skip('{') ? group() : GroupSpec{event()});
    while (skip(','));
    if (!rest_.empty()) fail("\"" + printable(rest_) + "\" is left over");
    return groups;
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw UsageError{"cannot read the counter \"" + printable(whole_) + "\": " + cause,
                     "write NAME, PMU/TERM=VALUE,.../ or rHEX, then any :MODIFIERS, and a group as {A,B}"};
  }

  bool skip(char c) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view before(std::string_view stops) {
    const auto text = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(text.size());
    return trim(text);
  }

  void add_modifiers(EventSpec& spec, std::string_view letters) const {
    if (letters.find_first_not_of("ukhpP") != std::string_view::npos) {
      fail("the modifiers are u, k, h, p, pp, ppp and P, not \"" + printable(letters) + "\" (tracepoints go after -e)");
    }
    spec.modifiers += letters;
    if (std::ranges::count(spec.modifiers, 'p') > 3) fail("the highest precision is ppp");
  }

  std::string_view modifiers() {
    const bool promised = skip(':');
    const auto letters = before(",}");
    if (promised && letters.empty()) fail("no modifier follows the colon");
    return letters;
  }

  GroupSpec group() {
    GroupSpec members;
    do members.push_back(event());
    while (skip(','));
    if (!skip('}')) fail("a group lacks its closing brace");
    const auto letters = modifiers();
    for (auto& member : members) add_modifiers(member, letters);
    return members;
  }

  EventSpec event() {
    if (skip('{')) fail("groups do not nest");
    const auto name = before("/:,}");
    if (name.empty()) fail("an event's name is missing");
    if (!is_name(name)) fail("\"" + printable(name) + "\" is not a name");
    EventSpec spec;
    if (skip('/')) {
      spec.pmu = name;
      spec.body = before("/");
      if (!skip('/')) fail("the closing slash is missing");
    } else {
      spec.body = name;
    }
    spec.terms = parse_terms(spec.body);
    add_modifiers(spec, modifiers());
    return spec;
  }

  std::string_view whole_;
  std::string_view rest_;
};

}  // namespace

std::string EventSpec::text(std::string_view on_pmu) const {
  if (on_pmu.empty()) on_pmu = pmu;
  if (!on_pmu.empty()) return std::string{on_pmu} + "/" + body + "/" + modifiers;
  return modifiers.empty() ? body : body + ":" + modifiers;
}

std::vector<GroupSpec> parse_counter_spec(std::string_view spec) {
  if (spec.size() > longest_counter_spec) {
    throw UsageError{"a list of counters is longer than " + std::to_string(longest_counter_spec) + " characters",
                     "give --counter several times"};
  }
  return SpecParser{spec}.list();
}

std::vector<Term> parse_terms(std::string_view text) {
  if (text.size() > longest_counter_spec) throw UsageError{"an event's terms are too long", "no PMU has so many"};
  std::vector<Term> terms;
  for (text = trim(text); !text.empty();) {
    const auto whole = trim(take_until(text, ','));
    auto value = whole;
    Term term{std::string{trim(take_until(value, '='))}, {}};
    if (whole.find('=') != std::string_view::npos) term.value = trim(value);
    const bool takes_text = same_name(term.name, "name");
    const bool fits = !term.value || *term.value == "?" ||
                      (takes_text ? !term.value->empty() : parse_term_value(*term.value).has_value());
    if (!is_name(term.name) || !fits) {
      throw UsageError{"cannot read the term \"" + printable(whole) + "\"",
                       "write TERM or TERM=VALUE, with a decimal or 0x value of at most 64 bits"};
    }
    terms.push_back(std::move(term));
  }
  return terms;
}

std::optional<std::uint64_t> parse_term_value(std::string_view text) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  return parse_number<std::uint64_t>(text.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
}

std::string hex_term(std::uint64_t value) {
  std::array<char, 16> digits{};
  return std::string{"0x"}.append(digits.data(), std::to_chars(digits.data(), digits.data() + 16, value, 16).ptr);
}

}  // namespace sonde
