#include "common/options/command.hpp"

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "host/commands/annotate/code_view.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/sample_filter.hpp"
#include "host/commands/shared_options.hpp"
#include "host/commands/types/type_profile.hpp"
#include "host/output/short_name.hpp"
#include "host/output/table.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

struct TypesView {
  LineSize line_size;
  bool whole_layouts = false;
};

constexpr std::size_t listed_members = 20;
constexpr std::size_t detailed_types = 10;
constexpr std::size_t listed_variables = 8;
constexpr auto figure = TextTable::Align::right;

std::string count_cell(std::uint64_t count) { return count == 0 ? "" : std::to_string(count); }

Weight on_memory(const AccessTotals& totals) {
  Weight sum = totals.typed;
  sum += totals.housekeeping;
  return sum += totals.unknown;
}

void write_hottest_members(const TypeProfile& profile, Writer& out) {
  std::vector<Weighed<std::pair<const DataType*, const MemberUse*>>> members;
  for (const TypeUse& use : profile.types) {
    for (const MemberUse& member : use.members) members.push_back({{use.type, &member}, member.weight});
  }
  sort_by_weight(members);
  members.resize(std::min(members.size(), listed_members));
  TextTable table{{{"share", figure}, {"samples", figure}, {"offset", figure}, {"size", figure}, {"member"}}};
  for (const auto& [what, weight] : members) {
    const MemberUse& member = *what.second;
    table.add_row({share_cell(weight, on_memory(profile.totals)), count_cell(weight.samples),
                   std::to_string(member.offset), std::to_string(member.size),
                   member_text(what.first->name, member.name)});
  }
  out.write("\nHottest members\n");
  table.write(out);
}

std::string layout_row_text(const LayoutRow& row, std::uint32_t line_size) {
  const MemberUse& member = row.member;
  if (row.is_hole) return "(hole)";
  std::string text = member.name.empty() ? "(whole)" : member.name;
  if (!member.type.empty()) text += ": " + member.type;
  if (row.bit_size > 0) text += fmt::format(", {} from bit {}", count_text(row.bit_size, "bits"), row.bit_offset);
  const auto last_line = (member.offset + std::max<std::uint64_t>(member.size, 1) - 1) / line_size;
  return last_line == member.offset / line_size ? text : fmt::format("{} (reaches line {})", text, last_line);
}

void write_variables(const TypeUse& use, Writer& out) {
  std::vector<std::string> parts;
  for (const auto& [variable, weight] : use.variables) {
    if (parts.size() == listed_variables) {
      parts.push_back(fmt::format("and {} more", use.variables.size() - listed_variables));
      break;
    }
    parts.push_back(fmt::format("{} {}{}{} ({})", name_of(variable.storage), variable.name,
                                variable.function.empty() ? "" : " in ", short_name(variable.function),
                                weight.samples));
  }
  if (!parts.empty()) out.write("Variables: " + printable(join(parts, ", ")) + "\n");
}

void write_type(const TypeUse& use, const Weight& whole, const TypesView& view, Writer& out) {
  out.write(fmt::format("\n{}, {}: {}, {}\n", printable(use.type->name), count_text(use.type->size, "bytes"),
                        count_text(use.weight.samples, "samples"), share_cell(use.weight, whole)));
  TextTable table{{{"share", figure},
                   {"samples", figure},
                   {"loads", figure},
                   {"stores", figure},
                   {"offset", figure},
                   {"size", figure},
                   {"member"}}};
  const TypeLayout layout = view.whole_layouts ? whole_layout(use) : sampled_layout(use);
  const std::uint32_t line_size = view.line_size.bytes;
  std::uint64_t line = 0;
  for (const LayoutRow& row : layout.rows) {
    const MemberUse& member = row.member;
    if (member.offset / line_size != line) {
      line = member.offset / line_size;
      table.add_row(
          {"", "", "", "", std::to_string(line * line_size), "", fmt::format("---- cache line {} ----", line)});
    }
    table.add_row({share_cell(member.weight, whole), count_cell(member.weight.samples), count_cell(member.loads),
                   count_cell(member.stores), std::to_string(member.offset), std::to_string(member.size),
                   layout_row_text(row, line_size)});
  }
  table.write(out);
  if (layout.is_cut) out.write("The type is too large or too deeply nested to list all members without samples.\n");
  write_variables(use, out);
}

void write_untyped(const AccessTotals& totals, bool housekeeping, Writer& out) {
  std::vector<Weighed<Untyped>> reasons;
  for (const auto& [reason, weight] : totals.reasons) {
    if (is_housekeeping(reason) == housekeeping) reasons.push_back({reason, weight});
  }
  if (reasons.empty()) return;
  sort_by_weight(reasons);
  TextTable table{{{"share", figure}, {"samples", figure}, {"reason"}, {"meaning"}}};
  for (const auto& [reason, weight] : reasons) {
    const ReasonText text = describe(reason);
    table.add_row({share_cell(weight, on_memory(totals)), count_cell(weight.samples), std::string{text.name},
                   cause_and_remedy(text)});
  }
  out.write(housekeeping ? "\nThe compiler's housekeeping\n" : "\nUnknown\n");
  table.write(out);
}

void write_sample_fates(const SampledCode& code, const TypeProfile& profile, Writer& out) {
  const AccessTotals& totals = profile.totals;
  const auto write = [&](const Weight& weight, std::string_view what) {
    if (weight.samples == 0) return;
    out.write(fmt::format("{:>7}  {:>7}  {}\n", share_cell(weight, code.weight), weight.samples, what));
  };
  write(totals.typed, "on loads and stores with a type");
  write(totals.housekeeping, "on the compiler's housekeeping");
  write(totals.unknown, "on loads and stores whose type is unknown");
  write(totals.not_memory, "on instructions that touch no memory");
  write(totals.undecoded, "on instructions that were not decoded");
  write(profile.unexamined, "in code that could not be examined");
  if (on_memory(totals).samples == 0) return;
  out.write(fmt::format("Shares below are of the {} on loads and stores.\n",
                        count_text(on_memory(totals).samples, "samples")));
}

Json member_json(const CodeJson& document, const MemberUse& use, const TypesView& view) {
  Json json = document.weighed({{"name", use.name},
                                {"type", text_or_null(use.type)},
                                {"offset", use.offset},
                                {"size", use.size},
                                {"cache_line", use.offset / view.line_size.bytes}},
                               use.weight);
  json.update({{"loads", use.loads}, {"stores", use.stores}});
  return json;
}

Json type_json(const CodeJson& document, const TypeUse& use, const TypesView& view) {
  Json json = document.weighed({{"name", use.type->name}, {"size", use.type->size}}, use.weight);
  json["members"] = json_list(use.members, [&](const MemberUse& each) { return member_json(document, each, view); });
  Json& variables = json["variables"] = Json::array();
  for (const auto& [variable, weight] : use.variables) {
    variables.push_back(document.weighed({{"name", variable.name},
                                          {"storage", name_of(variable.storage)},
                                          {"function", text_or_null(variable.function)}},
                                         weight));
  }
  if (!view.whole_layouts) return json;
  const TypeLayout layout = whole_layout(use);
  json["layout_cut"] = layout.is_cut;
  Json& rows = json["layout"] = Json::array();
  for (const LayoutRow& row : layout.rows) {
    rows.push_back(member_json(document, row.member, view));
    rows.back().update({{"hole", row.is_hole}, {"bit_size", row.bit_size}, {"bit_offset", row.bit_offset}});
  }
  return json;
}

void add_total(const CodeJson& document, Json& json, const std::string& key, const Weight& weight) {
  json[key] = weight.samples;
  json[key + "_weight"] = document.sum_of(weight);
}

void add_totals(const CodeJson& document, Json& json, const AccessTotals& totals) {
  add_total(document, json, "typed", totals.typed);
  add_total(document, json, "housekeeping", totals.housekeeping);
  add_total(document, json, "unknown", totals.unknown);
  add_total(document, json, "not_memory", totals.not_memory);
  add_total(document, json, "undecoded", totals.undecoded);
  for (const std::string key : {"housekeeping_by_kind", "unknown_by_reason"}) {
    json[key] = Json::object();
    json[key + "_weight"] = Json::object();
  }
  for (const auto& [reason, weight] : totals.reasons) {
    const std::string key = is_housekeeping(reason) ? "housekeeping_by_kind" : "unknown_by_reason";
    const std::string name{describe(reason).name};
    json[key][name] = weight.samples;
    json[key + "_weight"][name] = document.sum_of(weight);
  }
}

void write_types_text(const SampledCode& code, const TypeProfile& profile, const TypesView& view, Writer& out) {
  out.write(samples_heading(code) + "\n");
  write_sample_fates(code, profile, out);
  if (!view.whole_layouts && !profile.types.empty()) write_hottest_members(profile, out);
  const auto shown = view.whole_layouts ? profile.types.size() : std::min(profile.types.size(), detailed_types);
  for (std::size_t i = 0; i < shown; ++i) write_type(profile.types[i], on_memory(profile.totals), view, out);
  if (shown < profile.types.size()) {
    out.write(fmt::format("\nFor {}, use --type NAME or --json\n",
                          count_text(profile.types.size() - shown, "further types")));
  }
  if (!view.whole_layouts) {
    write_untyped(profile.totals, false, out);
    write_untyped(profile.totals, true, out);
  }
  if (profile.types.empty()) return;
  const bool is_assumed = view.line_size.origin == LineSize::Origin::assumed;
  out.write(fmt::format("\nCache lines are {} bytes{}. Borders assume that the object starts a line.\n",
                        view.line_size.bytes, is_assumed ? " (assumed; --line-size sets it)" : ""));
  out.write(skid_note(code, profile.moved));
}

void write_types_json(const SampledCode& code, const TypeProfile& profile, const TypesView& view, Writer& out) {
  const CodeJson document{code};
  Json head = document.head(profile.moved);
  add_totals(document, head, profile.totals);
  add_total(document, head, "unexamined", profile.unexamined);
  head["unexamined_files"] = document.doubts(profile.why_unexamined);
  head["doubts"] = document.doubts(profile.doubts);
  head["line_size"] = view.line_size.bytes;
  head["line_size_from"] = name_of(view.line_size.origin);
  Json& functions = head["functions"] = Json::array();
  for (const auto& [sampled, totals] : profile.functions) {
    functions.push_back(document.function(*sampled));
    add_totals(document, functions.back(), totals);
  }
  write_with_list(head, "types", profile.types, out,
                  [&](const TypeUse& use) { out.write(json_text(type_json(document, use, view))); });
  out.write("\n");
}

struct TypesArguments : CodeArguments {
  std::optional<std::string> type;
  std::optional<std::uint32_t> line_size;
};

SetupError no_type_error(const std::string& name, const std::vector<TypeUse>& types) {
  std::vector<std::string> names;
  for (const TypeUse& use : types) {
    const std::string& whole = use.type->name;
    const auto bare = whole.substr(whole.find(' ') + 1);
    names.push_back(!is_called(*use.type, bare) || name.find(' ') != std::string::npos ? whole : bare);
  }
  return {"no sample touches a type named '" + name + "'",
          did_you_mean(near_names(name, names), "leave out --type to see the types")};
}

void run_types(TypesArguments& arguments) {
  settle_filter(arguments.options.filter, arguments.json);
  Reading reading{arguments.path};
  Pass pass{reading.input(), arguments.options.stacks};
  SampledCode code{pass, arguments.options};
  pass.run();
  TypeProfile profile = profile_types(code, [&](std::size_t done, std::size_t all) {
    reading.show_progress("examined " + std::to_string(done) + " of " + std::to_string(all) + " functions");
  });
  reading.end_progress();

  auto warnings = sampling_warnings(code);
  add_warnings(warnings, doubt_sentences(profile.why_unexamined), "cannot examine ");
  add_warnings(warnings, doubt_sentences(profile.doubts));
  if (arguments.type) {
    const std::string name{trim(*arguments.type)};
    const auto is_other = [&](const TypeUse& use) { return !is_called(*use.type, name); };
    if (std::ranges::all_of(profile.types, is_other)) {
      reading.finish(warnings);
      throw no_type_error(name, profile.types);
    }
    std::erase_if(profile.types, is_other);
  }
  const TypesView view{choose_line_size(code.device, arguments.line_size), arguments.type.has_value()};
  (arguments.json ? write_types_json : write_types_text)(code, profile, view, reading.out());
  reading.finish(warnings);
}

}  // namespace

Command types_command() {
  const auto arguments = std::make_shared<TypesArguments>();
  return with_options(
      {"types",
       "Show the data types and struct members that the sampled loads and stores touch",
       "sonde types board.sonde --sysroot rootfs/ --type 'struct packet'",
       {file_argument(arguments->path),
        optional_text("--type", "NAME", "Only this type, with all its members and holes", arguments->type),
        line_size_option(arguments->line_size)},
       [arguments] { run_types(*arguments); }},
      arguments->declare());
}

}  // namespace sonde
