#pragma once

#include "host/formats/sqlite/event_selection.hpp"
#include "host/formats/sqlite/event_store.hpp"

namespace sonde::sql {

// The least work on `events` that leaves a statement's answer as it is, with its order.
struct EventPlan {
  EventSelection selection{};
  // SQLite would only scan the table, and does just the same with a store in its place.
  bool only_scans = false;
  std::vector<GroupColumn> grouping{};  // For that store.
};

// Asks SQLite's planner. The statement must be sound, and the database have the indexes that it will run with.
EventPlan plan_events(Database& database, std::string_view statement);

}  // namespace sonde::sql
