#include "host/remote/counter_arguments.hpp"

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "host/decode/pmu/event_tables.hpp"

namespace sonde {

Option table_option(std::vector<std::string>& paths) {
  const auto add = [&paths](const std::string& path) {
    if (!path_exists(path)) throw SetupError{"there is no event table at " + path, "name a JSON file, or a folder"};
    paths.push_back(path);
  };
  return {"--table", "JSON|DIR", "Vendors' event names: a table, or a folder from which the device's CPU chooses", add,
          Option::Count::repeated};
}

std::vector<ResolvedCounter> resolve_with_tables(const CounterWish& wish, const wire::Pmus& device,
                                                 const std::vector<std::string>& tables, const Warn& warn) {
  std::vector<std::string> warnings;
  const auto lookup = tables.empty() ? EventLookup{} : event_tables_for(tables, device, warnings);
  for (const auto& warning : warnings) warn("warning: " + warning);
  return resolve_counters(wish, device, lookup);
}

Order make_order(const RequestOptions& what, const std::vector<std::string>& tables, const Warn& warn) {
  const auto wish = what.counters();
  if (!wish && !tables.empty()) throw UsageError{"--table holds names for --counter", "add that, or leave it out"};
  if (!wish) return {what.request(), {}};
  return {what.request(), [wish, tables, warn](const wire::Pmus& device) {
            return choices_of(resolve_with_tables(*wish, device, tables, warn), warn);
          }};
}

}  // namespace sonde
