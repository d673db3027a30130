#include "common/options/command.hpp"

#include "common/base/error.hpp"
#include "host/decode/pmu/event_tables.hpp"
#include "host/decode/pmu/table_files.hpp"
#include "host/output/json_value.hpp"
#include "host/output/table.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/output/writer.hpp"
#include "host/remote/client.hpp"
#include "host/remote/request.hpp"

namespace sonde {
namespace {

// Only a device can tell a PMU's type and CPUs. There is at least one counter.
enum class EncodedFor : bool { format_folder, device };

Json config_words_json(const wire::CounterChoice& choice) {
  return {{"config", hex_text(choice.config)},
          {"config1", hex_text(choice.config1)},
          {"config2", hex_text(choice.config2)}};
}

// "0-3,8".
std::string pmu_cpus_text(const std::vector<std::uint32_t>& cpus) {
  std::string text;
  for (std::size_t i = 0; i < cpus.size(); ++i) {
    const bool follows = i > 0 && cpus[i - 1] + 1 == cpus[i];
    if (follows && i + 1 < cpus.size() && cpus[i] + 1 == cpus[i + 1]) continue;
    text.append(i == 0 ? "" : (follows ? "-" : ",")).append(std::to_string(cpus[i]));
  }
  return text.empty() ? "all" : text;
}

void write_event_list_text(Writer& out, const std::vector<ListedEvent>& events) {
  if (events.empty()) return;
  TextTable table{{{"NAME"}, {"PMU"}, {"TERMS"}, {"DESCRIPTION"}}};
  for (const auto& event : events) {
    table.add_row({event.name, event.pmu, event.terms.empty() ? "-" : event.terms, event.description});
  }
  table.write(out);
}

void write_event_list_json(Writer& out, const std::vector<ListedEvent>& events) {
  auto list = Json::array();
  for (const auto& event : events) {
    list.push_back({{"name", event.name},
                    {"unit", event.unit},
                    {"event", or_null(event.event)},
                    {"umask", event.umask},
                    {"pmu", event.pmu},
                    {"terms", text_or_null(event.terms)},
                    {"description", text_or_null(event.description)}});
  }
  out.write(json_text(list, 2) + '\n');
}

void write_encoding_text(Writer& out, const std::vector<ResolvedCounter>& counters, EncodedFor source) {
  std::vector<TextTable::Column> columns{{"COUNTER"}, {"CONFIG"}, {"CONFIG1"}, {"CONFIG2"}};
  if (source == EncodedFor::device) columns.insert(columns.end(), {{"TYPE"}, {"CPUS"}});
  TextTable table{columns};
  for (const auto& counter : counters) {
    const auto& choice = counter.choice;
    std::vector cells{choice.name, hex_text(choice.config), hex_text(choice.config1), hex_text(choice.config2)};
    if (source == EncodedFor::device)
      cells.insert(cells.end(), {std::to_string(choice.type), pmu_cpus_text(choice.cpus)});
    table.add_row(std::move(cells));
  }
  table.write(out);
}

void write_encoding_json(Writer& out, const std::vector<ResolvedCounter>& counters, EncodedFor source) {
  auto document = config_words_json(counters.front().choice);
  if (source == EncodedFor::device || counters.size() > 1) {
    for (const auto& counter : counters) {
      Json each{{"name", counter.choice.name}};
      each.update(config_words_json(counter.choice));
      if (source == EncodedFor::device) {
        each["pmu"] = text_or_null(counter.pmu);
        each["type"] = counter.choice.type;
        each["cpus"] = counter.choice.cpus.empty() ? Json() : Json(counter.choice.cpus);
      }
      document["counters"].push_back(std::move(each));
    }
  }
  out.write(json_text(document, 2) + '\n');
}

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
    if (!target.text.empty()) return DaemonClient{target}.ask<wire::Pmus>(wire::AskPmus{});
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
