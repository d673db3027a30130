#pragma once

#include <functional>

#include "host/formats/sqlite/database.hpp"
#include "host/formats/sqlite/event_writer.hpp"
#include "host/formats/sqlite/schema.hpp"
#include "host/pass/stacks.hpp"
#include "host/pass/summary.hpp"

namespace sonde::sql {

struct Filled {
  Summary summary;
  std::vector<std::string> warnings;       // Losses among them, but not input_warnings().
  std::vector<std::string> event_names{};  // Selected or not, if `events` is in demand.
};

// Reads the input to its end, into a database that has the schema. What is not in demand stays empty or NULL.
Filled fill_database(Database& database, const TableDemand& demand, const EventTarget& events, Input& input,
                     const StackOptions& options, const std::function<void(const std::string&)>& show_progress);

}  // namespace sonde::sql
