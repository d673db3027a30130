#include "common/options/command.hpp"

#include "host/commands/progress.hpp"
#include "host/commands/query/advice.hpp"
#include "host/commands/query/event_plan.hpp"
#include "host/commands/query/statements.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/shared_options.hpp"
#include "host/formats/sqlite/fill.hpp"
#include "host/formats/sqlite/schema.hpp"
#include "host/formats/sqlite/virtual_events.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

struct QueryArguments {
  std::string path;
  std::string statement;
  bool csv = false;
  bool json = false;
  StackOptions stacks;
};

// What a recording leaves beside the database.
struct LoadedRecording {
  std::vector<std::string> warnings;
  std::optional<sql::EventCensus> all_events{};
  std::unique_ptr<sql::EventStore> store{};
};

LoadedRecording load_for_query(const QueryArguments& arguments, sql::Query& query, sql::Database& database) {
  Reading reading{arguments.path};
  query.drop_unused_indexes();
  // Each table adds warnings of its own.
  const bool needs_all = query.demand().has("warnings");
  const auto demand = needs_all ? sql::TableDemand::everything() : query.demand();
  const auto plan =
      demand.has("events") && !needs_all ? sql::plan_events(database, arguments.statement) : sql::EventPlan{};
  auto store = plan.only_scans ? std::make_unique<sql::EventStore>(demand, plan.grouping) : nullptr;
  auto filled = sql::fill_database(database, demand, {plan.selection, store.get()}, reading.input(), arguments.stacks,
                                   [&](const std::string& text) { reading.show_progress(text); });
  if (store) {
    store->finish();
    sql::serve_events(database, *store);
  }
  reading.end_progress();
  add_warnings(filled.warnings, input_warnings(reading.input()));
  return {std::move(filled.warnings), sql::EventCensus{filled.summary.events, std::move(filled.event_names)},
          std::move(store)};
}

std::vector<std::string> warnings_of_export(const QueryArguments& arguments, sql::Database& database) {
  auto warnings = database.texts("SELECT text FROM warnings");
  if (!arguments.stacks.symbols.sysroots.empty() || arguments.stacks.symbols.vmlinux != SymbolOptions{}.vmlinux) {
    warnings.emplace_back(
        "a database keeps the names that it was exported with; give --sysroot and --vmlinux to 'sonde export'");
  }
  return warnings;
}

void run_query(const QueryArguments& arguments) {
  if (arguments.csv && arguments.json) throw UsageError{"--csv and --json exclude each other", "give one of them"};
  const auto form = arguments.csv    ? sql::ResultForm::csv
                    : arguments.json ? sql::ResultForm::json
                                     : sql::ResultForm::table;

  const bool exported = sql::is_database_file(arguments.path);
  auto database = exported ? sql::Database::for_reading(arguments.path) : sql::Database::temporary();
  exported ? sql::check_schema(database, arguments.path) : sql::create_schema(database);
  sql::Query query{database, arguments.statement};
  const auto loaded =
      exported ? LoadedRecording{warnings_of_export(arguments, database)} : load_for_query(arguments, query, database);

  Writer out = Writer::standard_output();
  ProgressLine progress;
  const auto show_work = [&] { progress.show("running the statement"); };
  query.run(form, out, show_work, [&] { progress.clear(); });
  out.flush();
  print_warnings(sql::doubts_about(database, arguments.statement, query.demand(), loaded.all_events));
  print_warnings(loaded.warnings);
}

}  // namespace

Command query_command() {
  const auto arguments = std::make_shared<QueryArguments>();
  return with_options(
      {"query",
       "Ask about a recording in SQL",
       "sonde query board.sonde 'SELECT event, count(*) FROM events GROUP BY event'",
       {file_argument(arguments->path),
        text_option("sql", "SQL", "One SELECT statement; 'SELECT sql FROM sqlite_schema' shows the tables",
                    arguments->statement, Option::Count::required),
        flag_option("--csv", "Print CSV", arguments->csv),
        flag_option("--json", "Print a JSON array with an object for each row", arguments->json),
        unwind_option(arguments->stacks.unwind)},
       [arguments] { run_query(*arguments); }},
      symbol_options(arguments->stacks.symbols));
}

}  // namespace sonde
