#include "host/formats/sqlite/virtual_events.hpp"

#include <sqlite3.h>

#include <new>

#include <fmt/core.h>

namespace sonde::sql {
namespace {

struct EventModule {
  std::string declaration;
  ScanPlanner planner;
  EventStore* store = nullptr;
};

struct VirtualEventTable : sqlite3_vtab {
  explicit VirtualEventTable(EventModule* of) : sqlite3_vtab{}, module{of} {}

  EventModule* module;
};

struct VirtualEventCursor : sqlite3_vtab_cursor {
  std::optional<EventStore::RowCursor> rows;
  bool ended = true;
};

EventModule& module_of(sqlite3_vtab* table) { return *static_cast<VirtualEventTable*>(table)->module; }
VirtualEventCursor& cursor_of(sqlite3_vtab_cursor* cursor) { return *static_cast<VirtualEventCursor*>(cursor); }

// No exception may pass through SQLite. Besides memory, only the store's file can fail.
template <class Work>
int as_result_code(const Work& work) noexcept {
  try {
    work();
    return SQLITE_OK;
  } catch (const std::bad_alloc&) {
    return SQLITE_NOMEM;
  } catch (const std::exception&) {
    return SQLITE_IOERR;
  }
}

int connect_events(sqlite3* handle, void* data, int, const char* const*, sqlite3_vtab** table, char**) {
  auto* module = static_cast<EventModule*>(data);
  if (const int result = sqlite3_declare_vtab(handle, module->declaration.c_str()); result != SQLITE_OK) return result;
  sqlite3_vtab_config(handle, SQLITE_VTAB_INNOCUOUS);  // For the view `fields`.
  return as_result_code([&] { *table = new VirtualEventTable{module}; });
}

int plan_scan(sqlite3_vtab* table, sqlite3_index_info* info) {
  // What SQLite assumes of a table without statistics, so that it orders a join in the same way.
  constexpr int assumed_rows = 1 << 20;
  info->estimatedRows = assumed_rows;
  info->estimatedCost = 3.0 * assumed_rows;
  info->idxStr = const_cast<char*>(virtual_scan_mark.data() + 1);
  return as_result_code([&] { module_of(table).planner(*info); });
}

int next_row(sqlite3_vtab_cursor* base) {
  VirtualEventCursor& cursor = cursor_of(base);
  return as_result_code([&] { cursor.ended = !cursor.rows->next(); });
}

int start_scan(sqlite3_vtab_cursor* cursor, int, const char*, int, sqlite3_value**) {
  EventStore* store = module_of(cursor->pVtab).store;
  if (store == nullptr) return SQLITE_OK;
  cursor_of(cursor).rows.emplace(*store);
  return next_row(cursor);
}

int give_column(sqlite3_vtab_cursor* cursor, sqlite3_context* context, int column) {
  const SqlValue& value = cursor_of(cursor).rows->row()[static_cast<std::size_t>(column)];
  if (value.type == SqlValue::Type::integer) sqlite3_result_int64(context, value.number);
  if (value.type == SqlValue::Type::text) {
    // Copied, since min() and GROUP BY keep a value for longer than its chunk lasts. Printable text holds no NUL, and
    // given a size, SQLite would allocate again to add one.
    sqlite3_result_text(context, value.text.data(), -1, SQLITE_TRANSIENT);
  }
  return SQLITE_OK;
}

// Without xCreate, a module is a table of its own name.
constexpr sqlite3_module event_methods = [] {
  sqlite3_module methods{};
  methods.xConnect = connect_events;
  methods.xBestIndex = plan_scan;
  methods.xDisconnect = [](sqlite3_vtab* table) { return delete static_cast<VirtualEventTable*>(table), SQLITE_OK; };
  methods.xOpen = [](sqlite3_vtab*, sqlite3_vtab_cursor** cursor) {
    return as_result_code([&] { *cursor = new VirtualEventCursor{}; });
  };
  methods.xClose = [](sqlite3_vtab_cursor* cursor) { return delete &cursor_of(cursor), SQLITE_OK; };
  methods.xFilter = start_scan;
  methods.xNext = next_row;
  methods.xEof = [](sqlite3_vtab_cursor* cursor) { return cursor_of(cursor).ended ? 1 : 0; };
  methods.xColumn = give_column;
  methods.xRowid = [](sqlite3_vtab_cursor* cursor, sqlite3_int64* id) {
    return *id = cursor_of(cursor).rows->row()[event_column::id].number, SQLITE_OK;
  };
  return methods;
}();

void replace_events(Database& database, const std::vector<std::string>& hidden_columns, ScanPlanner planner,
                    EventStore* store) {
  std::string columns;
  for (std::size_t column = 0; column < event_column::count; ++column) {
    columns +=
        fmt::format("{} {},", event_column::names[column], event_column::holds_text(column) ? "TEXT" : "INTEGER");
  }
  for (const auto& name : hidden_columns) columns += name + " HIDDEN,";
  columns.pop_back();
  database.run("DROP TABLE events");
  auto* module = new EventModule{fmt::format("CREATE TABLE events ({})", columns), std::move(planner), store};
  const auto destroy = [](void* data) { delete static_cast<EventModule*>(data); };
  if (sqlite3_create_module_v2(database.handle(), "events", &event_methods, module, destroy) != SQLITE_OK) {
    throw failure_of(database.handle());
  }
}

}  // namespace

void probe_events(Database& database, const std::vector<std::string>& hidden_columns, ScanPlanner planner) {
  replace_events(database, hidden_columns, std::move(planner), nullptr);
}

void serve_events(Database& database, EventStore& store) {
  const auto planner = [&store](sqlite3_index_info& info) { offer_order(info, store.grouping()); };
  replace_events(database, {}, planner, &store);
}

std::vector<GroupColumn> grouping_asked(sqlite3_index_info& info) {
  constexpr int for_group_by = 1;
  if (sqlite3_vtab_distinct(&info) != for_group_by) return {};
  std::vector<GroupColumn> grouping;
  for (const auto& term : std::span{info.aOrderBy, static_cast<std::size_t>(info.nOrderBy)}) {
    // The others have too many values, or too long ones.
    const auto column = static_cast<std::size_t>(term.iColumn);
    if (column < event_column::cpu || column > event_column::event) return {};
    grouping.push_back({column, term.desc != 0});
  }
  return grouping;
}

void offer_order(sqlite3_index_info& info, const std::vector<GroupColumn>& grouping) {
  if (info.nOrderBy == 0) return;
  const bool by_id = info.aOrderBy[0].iColumn == int{event_column::id} && info.aOrderBy[0].desc == 0;
  info.orderByConsumed = (grouping.empty() ? by_id && info.nOrderBy == 1 : grouping == grouping_asked(info)) ? 1 : 0;
}

}  // namespace sonde::sql
