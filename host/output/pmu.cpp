#include "host/output/pmu.hpp"

#include "host/output/json_value.hpp"
#include "host/output/table.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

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

}  // namespace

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

}  // namespace sonde
