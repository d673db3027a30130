#include "common/options/command.hpp"

#include "common/base/error.hpp"
#include "host/decode/pmu/table_files.hpp"
#include "host/output/pmu.hpp"
#include "host/output/warnings.hpp"
#include "host/remote/counter_arguments.hpp"
#include "host/remote/pmu_inquiry.hpp"

namespace sonde {
namespace {

struct PmuArguments {
  std::vector<std::string> words;
  std::string event;
  std::string format;
  std::vector<std::string> tables;
  std::string cpuinfo;
  Target target;
  bool json = false;

  void add_to(std::vector<Option>& options) {
    options.push_back(table_option(tables));
    options.push_back(text_option("--cpuinfo", "FILE", "A copy of the device's /proc/cpuinfo, to choose by", cpuinfo));
    const auto first = options.size();
    target.add_to(options);
    options[first].names = "--target";
    options[first].count = Option::Count::optional;
    options.push_back(flag_option("--json", "Print JSON", json));
  }

  wire::Pmus device() const {
    if (!target.text.empty() && !cpuinfo.empty()) throw UsageError{"--target has its own cpuinfo", "drop --cpuinfo"};
    if (!target.text.empty()) return ask_pmus(target);
    return {"", cpuinfo.empty() ? "" : read_table_text(cpuinfo), {}};
  }
};

void run_pmu_list(const PmuArguments& arguments) {
  std::vector<std::string> warnings;
  const auto events = list_pmu_events(arguments.tables, arguments.device(), arguments.words, warnings);
  if (events.empty() && !arguments.words.empty()) warnings.emplace_back("no event's name or description has the words");
  print_warnings(warnings);
  Writer out = Writer::standard_output();
  (arguments.json ? write_event_list_json : write_event_list_text)(out, events);
  out.flush();
}

void run_pmu_encode(const PmuArguments& arguments) {
  if (arguments.format.empty() == arguments.target.text.empty()) {
    throw UsageError{"the PMU's format must come from one place", "give either --format DIR or --target TARGET"};
  }
  const auto source = arguments.format.empty() ? EncodedFor::device : EncodedFor::format_folder;
  auto device = arguments.device();
  auto spec = arguments.event;
  std::vector<std::string> warnings;
  const auto tables = source == EncodedFor::device
                          ? event_tables_for(arguments.tables, device, warnings)
                          : stand_in_for_device(arguments.format, arguments.tables, spec, device, warnings);
  print_warnings(std::exchange(warnings, {}));

  const auto counters = resolve_counters({{spec}, CounterWish::Use::count, false}, device, tables);
  for (const auto& counter : counters) {
    if (source == EncodedFor::format_folder && counter.pmu.empty()) {
      warnings.push_back(counter.event + " is a generic event of the kernel, of type " +
                         std::to_string(counter.choice.type) + ": no format places it");
    }
    if (counter.warning.empty() || (!warnings.empty() && warnings.back() == counter.warning)) continue;
    warnings.push_back(counter.warning);
  }
  print_warnings(warnings);
  Writer out = Writer::standard_output();
  (arguments.json ? write_encoding_json : write_encoding_text)(out, counters, source);
  out.flush();
}

Command pmu_list_command() {
  const auto arguments = std::make_shared<PmuArguments>();
  Command command{
      "list",
      "List the events of a table or a device",
      "sonde pmu list cache miss --table perfmon/ --target ssh://board",
      {{"word", "WORD", "Only events with every word in their name or description",
        [arguments](const std::string& word) { arguments->words.push_back(word); }, Option::Count::repeated}},
      [arguments] { run_pmu_list(*arguments); }};
  arguments->add_to(command.options);
  return command;
}

Command pmu_encode_command() {
  const auto arguments = std::make_shared<PmuArguments>();
  Command command{"encode",
                  "Show the numbers that an event becomes",
                  "sonde pmu encode UNC_M_CAS_COUNT.RD --table ivytown_uncore.json --format uncore_imc_0/format",
                  {text_option("event", "EVENT", "As after --counter", arguments->event, Option::Count::required),
                   text_option("--format", "DIR", "A copy of the PMU's format folder from sysfs", arguments->format)},
                  [arguments] { run_pmu_encode(*arguments); }};
  arguments->add_to(command.options);
  return command;
}

}  // namespace

Command pmu_command() {
  Command command{
      "pmu", "Search and encode a CPU's hardware events", "sonde pmu list cycles --target ssh://root@board", {}, {}};
  command.subcommands = {pmu_list_command(), pmu_encode_command()};
  return command;
}

}  // namespace sonde
