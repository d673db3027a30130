#include "host/formats/sqlite/schema.hpp"

#include <fmt/core.h>

#include "common/base/text.hpp"

namespace sonde::sql {
namespace {

constexpr std::string_view record_samples = "'sonde record --sample HZ' records samples";
constexpr std::string_view record_scheduler = "'sonde record -e sched' records the scheduler's events";

constexpr TableDefinition definitions[]{
    {"device", R"((
  schema_version INTEGER, format TEXT, arch TEXT, word_size INTEGER, byte_order TEXT, page_size INTEGER, cpus INTEGER,
  hostname TEXT, kernel TEXT, recorder TEXT, clock TEXT, wall_offset_ns INTEGER, first_time_ns INTEGER,
  last_time_ns INTEGER, events INTEGER, samples INTEGER, lost INTEGER, lost_exact INTEGER, complete INTEGER))"},
    {"events", R"((
  id INTEGER PRIMARY KEY, time_ns INTEGER, cpu INTEGER, pid INTEGER, tid INTEGER, comm TEXT, thread_id INTEGER,
  system TEXT, event TEXT, fields TEXT, text TEXT))",
     "'sonde record -e EVENT' records events, and the tracepoints of a perf.data are in samples"},
    {"formats", "(system TEXT, event TEXT, field TEXT, type TEXT)"},
    {"samples", R"((
  id INTEGER PRIMARY KEY, time_ns INTEGER, cpu INTEGER, pid INTEGER, tid INTEGER, comm TEXT, thread_id INTEGER,
  counter TEXT, period INTEGER, mode TEXT, address TEXT, stack_id INTEGER, off_cpu INTEGER, data_address TEXT,
  data_source TEXT, weight INTEGER, fields TEXT, text TEXT))",
     record_samples},
    {"stacks", R"((
  id INTEGER PRIMARY KEY, function TEXT, file TEXT, folded TEXT, cut TEXT, reaches_entry INTEGER))",
     record_samples},
    {"frames", R"((
  stack_id INTEGER, depth INTEGER, function TEXT, file TEXT, position TEXT, kernel INTEGER, inlined INTEGER,
  source_file TEXT, line INTEGER, reason TEXT, unverified INTEGER, PRIMARY KEY (stack_id, depth)) WITHOUT ROWID)",
     record_samples},
    {"waits", R"((
  sample_id INTEGER PRIMARY KEY, from_ns INTEGER, to_ns INTEGER, duration_ns INTEGER, ended_by TEXT))",
     "'sonde record --off-cpu' records waits"},
    {"threads", "(id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, comm TEXT)"},
    {"maps", R"((
  time_ns INTEGER, pid INTEGER, comm TEXT, start TEXT, end TEXT, size INTEGER, offset TEXT, path TEXT, deleted INTEGER,
  executable INTEGER, major INTEGER, minor INTEGER, inode INTEGER, generation INTEGER, build_id TEXT,
  synthesized INTEGER, file_id INTEGER))",
     "'sonde record --sample HZ' records maps"},
    {"slices", R"((
  id INTEGER PRIMARY KEY, from_ns INTEGER, to_ns INTEGER, duration_ns INTEGER, is_open INTEGER, crosses_loss INTEGER,
  cpu INTEGER, thread_id INTEGER, pid INTEGER, tid INTEGER, comm TEXT, priority INTEGER, end_state TEXT))",
     record_scheduler},
    {"delays", R"((
  id INTEGER PRIMARY KEY, from_ns INTEGER, to_ns INTEGER, duration_ns INTEGER, is_open INTEGER, crosses_loss INTEGER,
  cpu INTEGER, thread_id INTEGER, pid INTEGER, tid INTEGER, comm TEXT, priority INTEGER, cause TEXT, waker_id INTEGER,
  waker_cpu INTEGER, by_interrupt INTEGER, interrupt_id INTEGER))",
     record_scheduler},
    {"interrupts", R"((
  id INTEGER PRIMARY KEY, from_ns INTEGER, to_ns INTEGER, duration_ns INTEGER, is_open INTEGER, crosses_loss INTEGER,
  cpu INTEGER, kind TEXT, number INTEGER, name TEXT))",
     "'sonde record -e irq' records interrupts"},
    {"markers", R"((
  id INTEGER PRIMARY KEY, from_ns INTEGER, to_ns INTEGER, duration_ns INTEGER, is_open INTEGER, crosses_loss INTEGER,
  thread_id INTEGER, pid INTEGER, tid INTEGER, comm TEXT, name TEXT, depth INTEGER, is_instant INTEGER))",
     "'sonde record -e ftrace:print' records markers"},
    {"levels", "(time_ns INTEGER, kind TEXT, cpu INTEGER, thread_id INTEGER, name TEXT, value INTEGER)",
     "'sonde record -e power -e ftrace:print' records frequencies, idle states and markers"},
    {"losses", "(from_ns INTEGER, to_ns INTEGER, cpu INTEGER, source TEXT, cause TEXT, count INTEGER, unit TEXT)"},
    {"warnings", "(text TEXT)"},
};

constexpr std::string_view fields_view = R"(CREATE VIEW fields AS
  SELECT events.id AS event_id, events.event AS event, field.key AS name, field.value AS value
  FROM events, json_each(events.fields) AS field)";

}  // namespace

std::span<const TableDefinition> table_definitions() { return definitions; }

void create_schema(Database& database) {
  database.run(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, schema_version));
  for (const auto& table : definitions) database.run(fmt::format("CREATE TABLE {} {}", table.name, table.definition));
  for (const auto table : tables_by_time) database.run(fmt::format("CREATE INDEX {0}_by_time ON {0} (time_ns)", table));
  database.run(std::string{fields_view});
}

void check_schema(Database& database, const std::string& path) {
  if (database.texts("PRAGMA application_id").at(0) != std::to_string(application_id)) {
    throw SetupError{path + " is a database that sonde did not make",
                     "name a recording, or a file from 'sonde export --to sqlite'"};
  }
  const auto version = database.texts("PRAGMA user_version").at(0);
  if (version != std::to_string(schema_version)) {
    throw SetupError{
        fmt::format("{} has version {} of the tables, and this sonde has {}", path, version, schema_version),
        "export the recording again, or open the file with sqlite3"};
  }
}

std::vector<std::string> table_names(Database& database) {
  return database.texts("SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name");
}

std::vector<std::string> column_names(Database& database, std::string_view table) {
  std::string quoted;
  for (const char c : table) quoted.append(c == '\'' ? 2 : 1, c);
  return database.texts(fmt::format("SELECT name FROM pragma_table_info('{}')", quoted));
}

}  // namespace sonde::sql
