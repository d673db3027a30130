#include "common/base/text.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "host/commands/c2c/output.hpp"
#include "host/output/short_name.hpp"
#include "host/output/table.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

using CountColumns = std::vector<AccessCount>;

// Of the optional columns, those that are 0 for the whole recording are left out.
CountColumns count_columns(const AccessCounts& totals, CountColumns always, const CountColumns& optional) {
  std::ranges::copy_if(optional, std::back_inserter(always), [&](AccessCount count) { return totals[count] != 0; });
  return always;
}

CountColumns main_columns(const AccessCounts& totals) {
  using enum AccessCount;
  CountColumns columns{hitm, local_hitm, remote_hitm};
  if (totals[peer] != 0) columns.insert(columns.end(), {peer, local_peer, remote_peer});
  columns.insert(columns.end(), {records, loads, stores});
  return count_columns(totals, columns, {locked});
}

// A heading is the name that --sort takes.
void add_count_headings(const CountColumns& counts, std::vector<TextTable::Column>& columns) {
  for (const auto count : counts) {
    columns.push_back({std::string{access_count_names.at(static_cast<std::size_t>(count))}, TextTable::Align::right});
  }
}

void add_count_cells(const CountColumns& columns, const AccessCounts& counts, std::vector<std::string>& cells) {
  for (const auto column : columns) cells.push_back(std::to_string(counts[column]));
}

std::string line_memory_text(const CacheLine& line) {
  if (line.kind == MemoryKind::kernel) return "kernel";
  if (line.file_offset) return fmt::format("shared {}+{:#x}", line.path.value_or(""), *line.file_offset);
  return fmt::format("pid {} {}", number_or_dash(line.aliases.begin()->pid), line.path.value_or("(no map known)"));
}

void write_line_table(const Contention& contention, Writer& out) {
  const auto counts = main_columns(contention.totals);
  std::vector<TextTable::Column> columns{{"address"}, {"share", TextTable::Align::right}};
  add_count_headings(counts, columns);
  columns.insert(columns.end(), {{"sharing"}, {"memory"}});
  TextTable table{columns};
  for (const CacheLine& line : contention.lines) {
    std::vector cells{hex_text(value_of(line.address)), percent_text(contention_share(line.counts, contention.totals))};
    add_count_cells(counts, line.counts, cells);
    cells.insert(cells.end(), {std::string{name_of(line.sharing.verdict)}, line_memory_text(line)});
    table.add_row(std::move(cells));
  }
  out.write(fmt::format("\n{} of {} bytes\n", count_text(contention.lines.size(), "cache lines"),
                        contention.line_size.bytes));
  table.write(out);
}

void write_level_table(const Contention& contention, Writer& out) {
  using enum AccessCount;
  const auto counts =
      count_columns(contention.totals, {},
                    {load_l1, load_fill_buffer, load_l2, load_llc, load_remote_cache, load_local_ram, load_remote_ram,
                     load_other, load_unknown, store_l1_hit, store_l1_miss, store_other, store_unknown});
  if (counts.empty()) return;
  std::vector<TextTable::Column> columns{{"address"}};
  add_count_headings(counts, columns);
  columns.push_back({"memory"});
  TextTable table{columns};
  for (const CacheLine& line : contention.lines) {
    std::vector cells{hex_text(value_of(line.address))};
    add_count_cells(counts, line.counts, cells);
    cells.push_back(line_memory_text(line));
    table.add_row(std::move(cells));
  }
  out.write("\nTheir stores, and their loads other than HITM, by level\n");
  table.write(out);
}

std::string accessing_code_text(const AccessingCode& code) {
  std::string text = code.symbol ? fmt::format("{}+{:#x}", short_name(*code.symbol), code.symbol_offset)
                                 : fmt::format("[unknown: {}]", code.reason ? describe(*code.reason).name : "");
  if (code.unverified) text += " (unverified)";
  if (code.source_file && code.source_line)
    return fmt::format("{} at {}:{}", text, *code.source_file, *code.source_line);
  return code.file ? text + " in " + *code.file : text;
}

std::string_view verdict_opening(Sharing::Verdict verdict) {
  constexpr auto openings = std::to_array<std::string_view>({"Not contended", "Cannot tell false sharing from true",
                                                             "Looks like false sharing", "Looks like true sharing",
                                                             "Looks like both true and false sharing"});
  return openings.at(static_cast<std::size_t>(verdict));
}

void write_line_details(const Contention& contention, const CacheLine& line, Writer& out) {
  out.write(fmt::format("\nLine {:#x}, {}\n", value_of(line.address), printable(line_memory_text(line))));
  if (line.aliases.size() > 1) {
    for (const auto& alias : line.aliases) {
      out.write(fmt::format("At {:#x} in pid {}\n", value_of(alias.address), number_or_dash(alias.pid)));
    }
  }
  out.write(fmt::format("{}: {}\n", verdict_opening(line.sharing.verdict), sharing_reason(line.sharing)));

  constexpr auto right = TextTable::Align::right;
  const auto counts = main_columns(contention.totals);
  std::vector<TextTable::Column> columns{{"offset", right}, {"share", right}};
  add_count_headings(counts, columns);
  columns.insert(columns.end(), {{"weight", right}, {"cpus", right}, {"thread"}});
  const bool has_types =
      std::ranges::any_of(line.details, [](const auto& each) { return each.code.data_type.has_value(); });
  if (has_types) columns.push_back({"data"});
  columns.insert(columns.end(), {{"code"}, {"symbol"}});
  TextTable table{columns};
  for (const LineDetail& detail : line.details) {
    std::vector cells{hex_text(detail.offset), percent_text(contention_share(detail.counts, line.counts))};
    add_count_cells(counts, detail.counts, cells);
    cells.push_back(number_or_dash(detail.counts.load_weight.value()));
    cells.push_back(detail.cpus.empty() ? "-" : std::to_string(detail.cpus.size()));
    cells.push_back(fmt::format("{}/{} {}{}", number_or_dash(detail.thread.pid), number_or_dash(detail.thread.tid),
                                detail.comm.value_or("<...>"),
                                detail.thread.cpu ? fmt::format(" on CPU {}", *detail.thread.cpu) : ""));
    if (has_types) cells.push_back(member_text(detail.code.data_type.value_or("-"), detail.code.member.value_or("")));
    cells.push_back(detail.code.address ? hex_text(value_of(*detail.code.address)) : "-");
    cells.push_back(accessing_code_text(detail.code));
    table.add_row(std::move(cells));
  }
  table.write(out);
}

void write_skipped_samples(const Contention::Skips& skipped, Writer& out) {
  const auto write = [&](std::uint64_t count, std::string_view why) {
    if (count != 0) out.write(fmt::format("Left out: {} {}\n", count_text(count, "samples"), why));
  };
  write(skipped.no_address, "without a data address");
  write(skipped.no_source, "without a data source");
  write(skipped.not_load_or_store, "of prefetches or instruction fetches");
}

void write_naming_remedies(const std::set<UnknownReason>& reasons, Writer& out) {
  if (!reasons.empty()) out.write("\n");
  for (const auto reason : reasons) {
    const ReasonText text = describe(reason);
    out.write(fmt::format("[unknown: {}] {}\n", text.name, cause_and_remedy(text)));
  }
}

}  // namespace

void write_c2c_text(const Contention& contention, std::size_t detailed_lines, Writer& out) {
  out.write(contention_finding(contention) + "\n");
  write_skipped_samples(contention.skipped, out);
  for (const auto& caveat : contention_caveats(contention)) out.write("Note: " + caveat + "\n");
  if (contention.lines.empty()) return;
  write_line_table(contention, out);
  write_level_table(contention, out);

  const auto shown = std::min(detailed_lines, contention.lines.size());
  std::set<UnknownReason> reasons;
  for (std::size_t i = 0; i < shown; ++i) {
    write_line_details(contention, contention.lines[i], out);
    for (const LineDetail& detail : contention.lines[i].details) {
      if (detail.code.reason) reasons.insert(*detail.code.reason);
    }
  }
  write_naming_remedies(reasons, out);
  if (shown < contention.lines.size()) {
    out.write(fmt::format("\nFor the details of {}, use --line ADDRESS or --json\n",
                          count_text(contention.lines.size() - shown, "further lines")));
  }
}

}  // namespace sonde
