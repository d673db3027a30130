// That the quick ways are taken. tests/cli/test_query_plans.py shows that they change no answer.
#include "host/commands/query/event_plan.hpp"

#include <catch2/catch.hpp>

#include "common/base/text.hpp"
#include "host/commands/query/statements.hpp"

namespace sonde::sql {
namespace {

EventPlan plan_of(const std::string& statement) {
  Database database = Database::temporary();
  create_schema(database);
  Query{database, statement}.drop_unused_indexes();
  return plan_events(database, statement);
}

// "event=a cpu>1 | tid=2"
std::string conditions_of(const std::string& statement) {
  const EventSelection selection = plan_of(statement).selection;
  std::vector<std::string> scans;
  for (const auto& scan : selection.scans) {
    std::vector<std::string> conditions;
    for (const RowCondition& condition : scan) {
      constexpr std::array relations{"=", "!=", "<", "<=", ">", ">="};
      conditions.push_back(
          (condition.column < event_column::count ? std::string{event_column::names.at(condition.column)}
                                                  : selection.fields.at(condition.column - event_column::count)) +
          relations.at(static_cast<std::size_t>(condition.relation)) +
          (condition.type == SqlValue::Type::text ? condition.text : std::to_string(condition.number)));
    }
    scans.push_back(join(conditions, " "));
  }
  return join(scans, " | ");
}

TEST_CASE("only the rows that some scan can see are selected") {
  CHECK(conditions_of("SELECT * FROM events WHERE event = 'a' AND cpu > 1") == "cpu>1 event=a");
  CHECK(conditions_of("SELECT * FROM events e WHERE e.fields ->> 'n' <= -5") == "n<=-5");
  CHECK(conditions_of("SELECT 1 FROM events WHERE json_extract(fields, '$.n') != 'x'") == "n!=x");
  CHECK(conditions_of("SELECT 1 FROM events WHERE tid = 1 OR fields ->> '$.pid' = 1") == "tid=1 | pid=1");
  CHECK(conditions_of("SELECT * FROM fields WHERE event = 'a'") == "event=a");
  CHECK(conditions_of("SELECT 1 FROM events a, events b WHERE a.cpu = 1 AND b.cpu = 1") == "cpu=1 | cpu=1");
  CHECK(conditions_of("SELECT 1 FROM events WHERE comm = 'a' COLLATE NOCASE").empty());
}

TEST_CASE("JSON holds only the named fields, unless the statement can see more") {
  const auto is_narrow = [](const std::string& statement) { return plan_of(statement).selection.only_named_fields; };
  CHECK(is_narrow("SELECT fields ->> 'a', fields -> '$.b[1]' /* fields */, 'fields' FROM events"));
  CHECK(is_narrow("SELECT fields ->> 'a' FROM events JOIN threads USING (tid)"));
  CHECK_FALSE(is_narrow("SELECT * FROM events WHERE fields ->> 'a'"));
  CHECK_FALSE(is_narrow("SELECT comm || +fields ->> 'a' FROM events"));
  CHECK_FALSE(is_narrow("SELECT fields ->> comm FROM events"));
  CHECK_FALSE(is_narrow("SELECT 1 FROM events JOIN samples USING (fields)"));
}

TEST_CASE("a store stands in for the table only where no index would be used") {
  CHECK(plan_of("SELECT count(*) FROM events e").only_scans);
  CHECK(plan_of("SELECT * FROM events ORDER BY id").only_scans);
  CHECK(plan_of("SELECT count(*) FROM fields").only_scans);
  CHECK(plan_of("SELECT t.comm FROM events JOIN threads t ON t.id = thread_id").only_scans);
  CHECK_FALSE(plan_of("SELECT 1 FROM events a JOIN events b ON b.id = a.id + 1").only_scans);
  CHECK_FALSE(plan_of("SELECT 1 FROM events a JOIN events b USING (tid)").only_scans);
  CHECK_FALSE(plan_of("SELECT 1 FROM slices JOIN events ON time_ns BETWEEN from_ns AND to_ns").only_scans);
  CHECK_FALSE(plan_of("SELECT * FROM events ORDER BY id DESC LIMIT 1").only_scans);
  CHECK_FALSE(plan_of("SELECT (SELECT max(id) FROM events WHERE cpu = a.cpu) FROM events a").only_scans);
}

TEST_CASE("a store makes the groups of a lone scan") {
  using Grouping = std::vector<GroupColumn>;
  CHECK(plan_of("SELECT event, count(*) FROM events GROUP BY 1").grouping == Grouping{{event_column::event, false}});
  CHECK(plan_of("SELECT 1 FROM events GROUP BY event ORDER BY event").grouping.size() == 1);
  CHECK(plan_of("SELECT 1 FROM events GROUP BY event ORDER BY count(*) DESC").grouping.size() == 1);
  CHECK(plan_of("SELECT 1 FROM events GROUP BY cpu, comm").grouping.size() == 2);
  CHECK(plan_of("SELECT (SELECT sum(tid) FROM events) FROM events GROUP BY event").grouping.empty());
}

}  // namespace
}  // namespace sonde::sql
