#include "host/commands/annotate/code_view.hpp"

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/commands/sample_filter.hpp"
#include "host/commands/shared_options.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/weights.hpp"

namespace sonde {

std::vector<Option> CodeArguments::declare() {
  std::vector<Option> list{
      flag_option("--skid", "Charge each sample to the instruction before it, in straight-line code", options.skid),
      flag_option("--json", "Print one JSON object", json)};
  for (Option& option : filter_options(options.filter)) list.push_back(std::move(option));
  for (Option& option : symbol_options(options.stacks.symbols)) list.push_back(std::move(option));
  return list;
}

std::string_view name_of(DataAccess::Storage storage) {
  constexpr auto names = std::to_array<std::string_view>({"pointer", "global", "stack"});
  return names.at(static_cast<std::size_t>(storage));
}

std::string share_cell(const Weight& part, const Weight& whole) {
  return part.samples == 0 ? "" : percent_text(share_of(part.amount, whole.amount));
}

std::string samples_heading(const SampledCode& code) {
  return fmt::format("{}{}{}", count_text(code.weight.samples, "samples"),
                     code.counter ? " of " + printable(*code.counter) : "",
                     code.by_period ? "; shares are of events: each sample stands for those since the last" : "");
}

std::string skid_note(const SampledCode& code, const Weight& moved) {
  if (code.options.skid) {
    return fmt::format(
        "Skid: charged {} to the instruction before. Those at a branch's target or after a call stay,\n"
        "since what ran before them is not known. A CPU that runs out of order can skid further.\n",
        count_text(moved.samples, "samples"));
  }
  return "Skid: a timer's or an imprecise counter's sample lands after the instruction that was slow, so a slow\n"
         "load's samples may show on what follows it. --skid charges each to the instruction before.\n";
}

std::vector<std::string> doubt_sentences(const DoubtTally& doubts) {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> sentences;
  std::uint64_t in_modules = 0;
  std::uint64_t in_the_rest = 0;
  for (const auto& [doubt, weight] : doubts.list()) {
    if (doubt.reason == UnknownReason::module_code) {
      in_modules += weight.samples;
    } else if (sentences.size() == most_named) {
      in_the_rest += weight.samples;
    } else {
      sentences.push_back(join(doubt_clauses({doubt, weight, weight}), "; "));
    }
  }
  if (in_modules > 0) {
    sentences.push_back(
        fmt::format("{}: {}", count_text(in_modules, "samples"), describe(UnknownReason::module_code).cause));
  }
  if (in_the_rest > 0) {
    sentences.push_back(count_text(in_the_rest, "samples") + " in further files, which 'sonde types --json' lists");
  }
  return sentences;
}

std::vector<std::string> sampling_warnings(const SampledCode& code) {
  auto warnings = loss_sentences(code.recording.losses);
  if (!code.other_counters.empty()) {
    warnings.push_back(fmt::format("these are the samples of {} alone; --counter chooses another: {}", *code.counter,
                                   join(code.other_counters, ", ")));
  }
  add_warnings(warnings, code.warnings());
  if (code.counter) return warnings;
  warnings.insert(warnings.begin(),
                  code.has_off_cpu_samples
                      ? "the only samples are of threads that left a CPU, which tell nothing of instructions; record "
                        "with --sample 999"
                      : why_no_samples(code.recording, code.device, code.options.filter));
  return warnings;
}

Json CodeJson::head(const Weight& moved) const {
  Json json = weighed({{"counter", or_null(code_.counter)}}, code_.weight);
  json["skid"] = code_.options.skid;
  json["moved"] = moved.samples;
  add_losses(json, code_.recording.losses);
  return json;
}

Json CodeJson::weighed(Json object, const Weight& weight) const {
  object["samples"] = weight.samples;
  object["weight"] = sum_of(weight);
  if (code_.by_period) object["events"] = sum_of(weight);
  return object;
}

Json CodeJson::doubts(const DoubtTally& tally) const {
  Json list = Json::array();
  for (const auto& [doubt, weight] : tally.list()) {
    list.push_back(weighed({{"file", or_null(doubt.file)},
                            {"reason", doubt.reason ? describe(*doubt.reason).name : "unverified"},
                            {"build_id", text_or_null(doubt.build_id)},
                            {"host_path", text_or_null(doubt.host_path)}},
                           weight));
  }
  return list;
}

Json CodeJson::function(const SampledFunction& sampled) const {
  return weighed({{"symbol", sampled.function->name},
                  {"file", sampled.path},
                  {"address", hex_text(sampled.function->address)},
                  {"size", sampled.function->size}},
                 sampled.weight);
}

}  // namespace sonde
