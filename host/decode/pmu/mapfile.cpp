#include "host/decode/pmu/mapfile.hpp"

#include <regex.h>

#include <algorithm>

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/pmu/device.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {
namespace {

// The word after `label`.
std::string word_after(std::string_view text, std::string_view label) {
  const auto place = text.find(label);
  if (place == std::string_view::npos) return "";
  text.remove_prefix(place + label.size());
  return std::string{take_word(text)};
}

constexpr std::size_t most_mapfile_rows = 10'000;
constexpr std::size_t longest_mapfile_line = 8192;

class CpuPattern {
 public:
  explicit CpuPattern(const std::string& pattern)
      : is_valid_{is_modest(pattern) && ::regcomp(&regex_, pattern.c_str(), REG_EXTENDED | REG_ICASE) == 0} {}
  CpuPattern(const CpuPattern&) = delete;
  CpuPattern& operator=(const CpuPattern&) = delete;
  ~CpuPattern() {
    if (is_valid_) ::regfree(&regex_);
  }

  bool is_valid() const { return is_valid_; }

  bool matches(const std::string& name) const {
    regmatch_t match{};
    return is_valid_ && ::regexec(&regex_, name.c_str(), 1, &match, 0) == 0 && match.rm_so == 0 &&
           static_cast<std::size_t>(match.rm_eo) == name.size();
  }

 private:
  // regcomp's time and memory multiply with each repetition, and have no bound with back-references.
  static bool is_modest(std::string_view pattern) {
    if (pattern.empty() || pattern.size() > 256) return false;
    int cost = 0;
    char before = '(';
    for (std::size_t i = 0; i < pattern.size(); ++i) {
      const auto rest = pattern.substr(i);
      if (rest[0] == '\0' || (rest[0] == '\\' && !rest.starts_with("\\."))) return false;
      if (rest[0] == '{' && rest.find('}') != 2) return false;
      if (rest[0] == '^' && i != 0 && before != '[') return false;
      if (rest[0] == '$' && rest.size() != 1) return false;
      const auto is_among = [](char c, std::string_view set) { return set.find(c) != std::string_view::npos; };
      // Only a single character may repeat, and no alternative is empty.
      if (is_among(rest[0], "*+{") && is_among(before, ")*+?}")) return false;
      if (is_among(rest[0], "|)") && is_among(before, "(|")) return false;
      if (is_among(rest[0], "*+?{")) cost += rest[0] == '{' ? 2 : 1;
      before = rest[0];
    }
    return cost <= 6;
  }

  regex_t regex_{};
  bool is_valid_;
};

// A spreadsheet may have saved it, with quotes or another separator.
std::vector<std::string> mapfile_cells(std::string_view line) {
  const auto first = line.find_first_of(",;\t");
  const char separator = first == std::string_view::npos ? ',' : line[first];
  std::vector<std::string> cells{""};
  bool is_quoted = false;
  for (const char c : line) {
    if (c == '"') {
      is_quoted = !is_quoted;
    } else if (c == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
  }
  for (auto& cell : cells) cell = std::string{trim(cell)};
  return cells;
}

std::string_view take_mapfile_line(std::string_view& text) {
  const auto line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

// Some of the kernel's mapfiles have no header, and these columns.
struct MapfileColumns {
  std::size_t pattern = 0;
  std::size_t path = 2;
  std::size_t type = 3;
  std::size_t role = 6;
};

std::optional<MapfileColumns> header_columns(const std::vector<std::string>& cells) {
  const auto place = [&](std::string_view name) {
    const auto found = std::ranges::find_if(cells, [&](const auto& cell) { return same_name(cell, name); });
    return static_cast<std::size_t>(found - cells.begin());
  };
  const MapfileColumns columns{place("Family-model"), place("Filename"), place("EventType"), place("Core Role Name")};
  return std::max({columns.pattern, columns.path, columns.type}) < cells.size() ? std::optional{columns} : std::nullopt;
}

std::string hybrid_pmu(std::string_view role) {
  if (same_name(role, "LowPower_Atom")) return "cpu_lowpower";
  return "cpu_" + lower_case(role);
}

}  // namespace

CpuIdentity identify_cpu(std::string_view cpuinfo, const std::vector<std::uint32_t>& cpus) {
  const auto value = [&](std::string_view key) { return cpuinfo_value(cpuinfo, cpus, key); };
  CpuIdentity cpu;
  if (const auto arm = arm_cpu_id(cpuinfo, cpus)) {
    cpu.arm_id = arm->implementer << 12 | arm->part;
    cpu.names = {hex_term(*cpu.arm_id)};
  } else if (const auto model = parse_term_value(value("model")); model && !value("cpu family").empty()) {
    const auto name = fmt::format("{}-{}-{:X}", value("vendor_id"), value("cpu family"), *model);
    if (const auto stepping = parse_term_value(value("stepping")))
      cpu.names = {fmt::format("{}-{:X}", name, *stepping)};
    cpu.names.push_back(name);
  } else if (const auto version = word_after(value("revision"), "(pvr "); !version.empty()) {
    cpu.names = {version + word_after(value("revision"), "(pvr " + version).substr(0, 4)};
  } else if (const auto machine = word_after(cpuinfo, "machine = "); !machine.empty()) {
    // The kernel's patterns also hold the counter facility's version, which cpuinfo lacks but the machine implies.
    for (const auto* const facility : {"3.5", "3.6", "3.7", "3.8"}) {
      cpu.names.push_back(fmt::format("IBM,{},0,{},0", machine, facility));
    }
  }
  return cpu;
}

std::vector<MapfileRow> parse_mapfile(std::string_view text, const std::string& path) {
  const std::string remedy = "a mapfile is UTF-8 text with the columns Family-model, Version, Filename and EventType";
  std::vector<MapfileRow> rows;
  MapfileColumns columns;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const auto refuse = [&](const std::string& cause) {
      return SetupError{"line " + std::to_string(number) + " of " + printable(path) + " " + cause, remedy};
    };
    const auto line = take_mapfile_line(text);
    if (line.size() > longest_mapfile_line) throw refuse("is longer than 8192 bytes");
    const auto cells = mapfile_cells(line);
    if (std::ranges::all_of(cells, &std::string::empty) || cells[0].starts_with('#')) continue;
    if (const auto named = header_columns(cells)) {
      columns = *named;
      continue;
    }
    const auto cell = [&](std::size_t column) { return column < cells.size() ? cells[column] : ""; };
    const auto type = lower_case(cell(columns.type));
    if (type.empty() && rows.empty()) continue;  // A title.
    if (type.empty() || cell(columns.path).empty()) throw refuse("lacks a table's path or type");
    if (type != "core" && type != "hybridcore" && !type.starts_with("uncore")) continue;
    if (!CpuPattern{cell(columns.pattern)}.is_valid())
      throw refuse("has a CPU pattern that is malformed or too complex");
    if (type == "hybridcore" && cell(columns.role).empty()) throw refuse("lacks the Core Role Name of its hybrid core");
    if (rows.size() == most_mapfile_rows) throw refuse("is beyond the limit of 10000 tables");
    rows.push_back(
        {cell(columns.pattern), cell(columns.path), type == "hybridcore" ? hybrid_pmu(cell(columns.role)) : ""});
  }
  if (rows.empty()) throw SetupError{printable(path) + " names no table of core or uncore events", remedy};
  return rows;
}

std::vector<MapfileRow> rows_for_cpu(const std::vector<MapfileRow>& rows, const CpuIdentity& cpu) {
  std::vector<MapfileRow> chosen;
  for (const auto& row : rows) {
    if (cpu.arm_id) {
      // A whole MIDR, of which the variant and revision do not count.
      const auto midr = parse_term_value(row.pattern);
      if (!midr || ((*midr >> 24) << 12 | ((*midr >> 4) & 0xfff)) != *cpu.arm_id) continue;
    } else {
      const CpuPattern pattern{row.pattern};
      if (std::ranges::none_of(cpu.names, [&](const auto& name) { return pattern.matches(name); })) continue;
    }
    chosen.push_back(row);
    // Intel gives a CPU a row for each file. The kernel gives it one, and later rows catch the models that are left.
    if (!lower_case(row.path).ends_with(".json")) break;
  }
  return chosen;
}

}  // namespace sonde
