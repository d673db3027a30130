#pragma once

#include <functional>

#include "host/formats/sqlite/event_store.hpp"

struct sqlite3_index_info;

// `events` as a virtual table.
namespace sonde::sql {

// Answers SQLite's planner, as xBestIndex does. `info` comes with the estimates of a scan of a real table.
using ScanPlanner = std::function<void(sqlite3_index_info& info)>;

// What follows the number of a scan of this table in EXPLAIN QUERY PLAN.
inline constexpr std::string_view virtual_scan_mark = ":events";

// Puts a table without rows in the place of `events`, to learn how statements would scan it.
void probe_events(Database& database, const std::vector<std::string>& hidden_columns, ScanPlanner planner);

// Puts a finished store in the place of `events`. The store must last while statements run.
void serve_events(Database& database, EventStore& store);

// The columns of the GROUP BY that a scan is to serve, if a store can group by them.
std::vector<GroupColumn> grouping_asked(sqlite3_index_info& info);

// Tells the planner if rows in the order of this grouping, and then of their IDs, need no sorting.
void offer_order(sqlite3_index_info& info, const std::vector<GroupColumn>& grouping);

}  // namespace sonde::sql
