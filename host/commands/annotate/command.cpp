#include "common/options/command.hpp"

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "host/commands/annotate/annotation.hpp"
#include "host/commands/annotate/code_view.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/sample_filter.hpp"
#include "host/commands/shared_options.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

std::string source_place(const AnnotatedSource& source) {
  const std::string file = source.file.value_or("?");
  return fmt::format("{}:{}", file.substr(file.rfind('/') + 1), number_or_dash(source.line));
}

// "list.h:12 (next_of, inlined at main.c:40)  return node->next;"
std::string source_heading(const std::vector<AnnotatedSource>& source) {
  std::string text = source_place(source.front());
  if (source.size() > 1) {
    text += fmt::format(" ({}, inlined at {})", source.front().function, source_place(source.back()));
  }
  return source.front().text ? fmt::format("{}  {}", text, trim(*source.front().text)) : text;
}

std::string targets_text(const std::vector<BranchTarget>& targets, const ElfFunction& own) {
  if (targets.size() > 1) return fmt::format(" <{} targets>", targets.size());
  if (targets.empty() || targets.front().function == nullptr) return "";
  const auto& [address, function] = targets.front();
  const auto offset = address - function->address;
  if (offset == 0) return fmt::format(" <{}>", function->name);
  return fmt::format(" <{}+{:#x}>", function == &own ? "" : function->name, offset);
}

std::string access_text(const DataAccess& access) {
  if (access.reason) return fmt::format("({})", describe(*access.reason).name);
  std::string text = member_text(access.type->name, access.member);
  if (!access.member.empty()) text += fmt::format(" +{}", access.offset);
  if (access.storage == DataAccess::Storage::pointer) {
    return access.variable.empty() ? text : fmt::format("{}, through {}", text, access.variable);
  }
  return fmt::format("{}, {} {}", text, name_of(access.storage), access.variable);
}

std::string item_text(const AnnotatedItem& each, const ElfFunction& function) {
  const isa::Item& item = each.item;
  const std::string text =
      fmt::format("{:<7} {}{}", item.mnemonic, item.operands, targets_text(each.targets, function));
  if (item.kind == isa::Item::Kind::undecoded) {
    return fmt::format("{:<36} ; undecoded bytes {}", text, to_hex(item.bytes));
  }
  return each.access ? fmt::format("{:<36} ; {}", text, access_text(*each.access)) : std::string{trim(text)};
}

void write_annotated_function(const SampledCode& code, const AnnotatedFunction& function, Writer& out) {
  const SampledFunction& sampled = function.sampled;
  out.write(fmt::format("\n{} in {}: {}\n", printable(sampled.function->name), printable(sampled.path),
                        sampled.weight.samples == 0
                            ? "no samples"
                            : fmt::format("{}, {} of all", count_text(sampled.weight.samples, "samples"),
                                          share_cell(sampled.weight, code.weight))));
  const auto width = std::max<std::size_t>(7, hex_text(sampled.function->address + sampled.function->size).size() - 2);
  out.write(fmt::format("  share  samples    {:>{}}  {}\n", "address", width,
                        function.obstacle ? "(only those with samples)" : "instruction"));
  const std::vector<AnnotatedSource>* last_source = nullptr;
  for (const AnnotatedItem& each : function.items) {
    if (!each.source.empty() && (last_source == nullptr || *last_source != each.source)) {
      out.write(fmt::format("{:20}{}\n", "", printable(source_heading(each.source))));
    }
    last_source = &each.source;
    const auto text = printable(item_text(each, *sampled.function));
    out.write(fmt::format("{:>7}  {:>7}  {} {:>{}x}{}{}\n", share_cell(each.weight, sampled.weight),
                          each.weight.samples == 0 ? "" : std::to_string(each.weight.samples),
                          each.is_target ? '>' : ' ', each.item.address, width, text.empty() ? "" : "  ", text));
  }
  if (function.undecoded > 0) {
    out.write(fmt::format("Not decoded: {}, after which no register's type is known.\n",
                          count_text(function.undecoded, "instructions")));
  }
  if (function.unlisted.samples > 0) {
    out.write(fmt::format("Not listed: {} beyond the file's end or the function's first {} MiB.\n",
                          count_text(function.unlisted.samples, "samples"), Lister::largest_function >> 20));
  }
}

Json access_json(const DataAccess& access) {
  const auto if_typed = [&](Json value) { return access.type != nullptr ? std::move(value) : Json(); };
  return {{"type", access.type != nullptr ? Json(access.type->name) : Json()},
          {"member", if_typed(access.member)},
          {"member_type", text_or_null(access.member_type)},
          {"offset", if_typed(access.offset)},
          {"size", if_typed(access.size)},
          {"storage", if_typed(name_of(access.storage))},
          {"variable", text_or_null(access.variable)},
          {"reason", reason_or_null(access.reason)},
          {"loads", access.loads},
          {"stores", access.stores}};
}

Json item_json(const CodeJson& document, const AnnotatedItem& each, const AnnotatedFunction& function) {
  constexpr auto kinds = std::to_array<std::string_view>({"instruction", "undecoded", "data"});
  const isa::Item& item = each.item;
  Json json = document.weighed({{"address", hex_text(item.address)},
                                {"kind", function.obstacle ? "unread" : kinds.at(static_cast<std::size_t>(item.kind))},
                                {"bytes", to_hex(item.bytes)},
                                {"mnemonic", item.mnemonic},
                                {"operands", item.operands}},
                               each.weight);
  json["share"] = static_cast<double>(share_of(each.weight.amount, function.sampled.weight.amount)) / whole_share;
  json["is_target"] = each.is_target;
  Json& targets = json["targets"] = Json::array();
  for (const auto& [address, holder] : each.targets) {
    targets.push_back({{"address", hex_text(address)},
                       {"symbol", holder != nullptr ? Json(holder->name) : Json()},
                       {"symbol_offset", holder != nullptr ? Json(address - holder->address) : Json()}});
  }
  json["access"] = each.access ? access_json(*each.access) : Json();
  json["source"] = json_list(each.source, [](const AnnotatedSource& frame) {
    return Json{{"function", frame.function},
                {"file", or_null(frame.file)},
                {"line", or_null(frame.line)},
                {"text", or_null(frame.text)},
                {"inlined", frame.inlined}};
  });
  return json;
}

void write_annotation_text(const SampledCode& code, const Annotation& annotation, Writer& out) {
  out.write(samples_heading(code) + "\n");
  std::set<Untyped> reasons;
  for (const AnnotatedFunction& function : annotation.functions) {
    write_annotated_function(code, function, out);
    for (const AnnotatedItem& item : function.items) {
      if (item.access && item.access->reason) reasons.insert(*item.access->reason);
    }
  }
  out.write("\nShares are of each function. > marks a branch's target.\n");
  for (const Untyped reason : reasons) {
    const ReasonText text = describe(reason);
    out.write(fmt::format("({}) {}\n", text.name, cause_and_remedy(text)));
  }
  out.write(skid_note(code, annotation.moved));
}

void write_annotation_json(const SampledCode& code, const Annotation& annotation, Writer& out) {
  const CodeJson document{code};
  Json head = document.head(annotation.moved);
  head["doubts"] = document.doubts(annotation.doubts);
  write_with_list(head, "functions", annotation.functions, out, [&](const AnnotatedFunction& function) {
    Json json = document.function(function.sampled);
    json["undecoded"] = function.undecoded;
    json["unlisted_samples"] = function.unlisted.samples;
    write_with_list(json, "instructions", function.items, out,
                    [&](const AnnotatedItem& item) { out.write(json_text(item_json(document, item, function))); });
  });
  out.write("\n");
}

struct AnnotateArguments : CodeArguments {
  std::string symbol;
};

std::string inlined_copies_text(const std::string& symbol, std::vector<std::string> holders) {
  holders.resize(std::min<std::size_t>(holders.size(), 5));
  return "the samples of '" + symbol + "' are where it was inlined: " + join(holders, ", ");
}

SetupError no_function_error(const std::string& symbol, const Annotation& annotation) {
  const auto doubts = doubt_sentences(annotation.doubts);
  if (annotation.is_out_of_reach) return {"cannot read the instructions of '" + symbol + "'", doubts.front()};
  if (!annotation.inlined_into.empty()) {
    return {inlined_copies_text(symbol, annotation.inlined_into), "annotate that function instead"};
  }
  const auto cause = "no function is named '" + symbol + "' in the files at hand";
  const auto* hint = doubts.empty() ? "'sonde report' lists the functions" : "it may be in one that a warning names";
  return {cause, did_you_mean(annotation.near_names, hint)};
}

void run_annotate(AnnotateArguments& arguments) {
  const std::string symbol{trim(arguments.symbol)};
  if (symbol.empty()) throw UsageError{"the function's name is empty", "give one that 'sonde report' lists"};
  settle_filter(arguments.options.filter, arguments.json);
  Reading reading{arguments.path};
  Pass pass{reading.input(), arguments.options.stacks};
  SampledCode code{pass, arguments.options};
  pass.run();
  const Annotation annotation = annotate(code, symbol);
  reading.end_progress();

  auto warnings = sampling_warnings(code);
  if (!annotation.is_out_of_reach) {
    add_warnings(warnings, doubt_sentences(annotation.doubts));
  }
  if (annotation.functions.empty()) {
    reading.finish(warnings);
    throw no_function_error(symbol, annotation);
  }
  if (!annotation.inlined_into.empty()) warnings.push_back(inlined_copies_text(symbol, annotation.inlined_into));
  if (annotation.left_out > 0) {
    warnings.push_back("left out " + count_text(annotation.left_out, "more functions") +
                       " of that name without samples; give a whole name, with its parameters");
  }
  (arguments.json ? write_annotation_json : write_annotation_text)(code, annotation, reading.out());
  reading.finish(warnings);
}

}  // namespace

Command annotate_command() {
  const auto arguments = std::make_shared<AnnotateArguments>();
  return with_options(
      {"annotate",
       "Show a function's instructions with their samples, source lines and the data that they touch",
       "sonde annotate board.sonde parse_packet --sysroot rootfs/",
       {file_argument(arguments->path), text_option("symbol", "SYMBOL", "The function, as report names it",
                                                    arguments->symbol, Option::Count::required)},
       [arguments] { run_annotate(*arguments); }},
      arguments->declare());
}

}  // namespace sonde
