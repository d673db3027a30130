#include "host/commands/query/event_plan.hpp"

#include <sqlite3.h>

#include <algorithm>

#include <fmt/core.h>

#include "common/base/bytes.hpp"
#include "common/base/text.hpp"
#include "host/commands/query/advice.hpp"
#include "host/commands/query/statement_text.hpp"
#include "host/formats/sqlite/virtual_events.hpp"

namespace sonde::sql {
namespace {

// With these a statement could tell a virtual table from a real one, or count the rows that were inserted.
bool needs_plain_table(const std::string& word) {
  constexpr std::string_view words[]{"explain", "dbstat",  "rowid",         "oid",
                                     "_rowid_", "changes", "total_changes", "last_insert_rowid"};
  return std::ranges::count(words, word) > 0 || word.starts_with("pragma") || word.starts_with("sqlite_") ||
         word.starts_with(FieldsAsColumns::prefix);
}

// There SQLite offers conditions that do not hold: 3.40 gives `a` the != of "a LEFT JOIN b ON a.x != 0".
bool opens_outer_join(const std::string& word) { return word == "left" || word == "right" || word == "full"; }

// What EXPLAIN QUERY PLAN prints, with a scan of the virtual table worded as one of the real table.
struct PlanOutline {
  std::vector<std::string> steps;
  std::vector<std::size_t> scans;  // The idxNum of each scan of the virtual table.
  std::size_t field_reads = 0;     // How often the statement names events.fields, or a column in its place.
};

int count_field_reads(void* count, int action, const char* table, const char* column, const char*, const char*) {
  if (action == SQLITE_READ && column != nullptr && std::string_view{table} == "events") {
    const std::string_view name = column;
    if (name == "fields" || name.starts_with(FieldsAsColumns::prefix)) ++*static_cast<std::size_t*>(count);
  }
  return SQLITE_OK;
}

// Nothing if the statement does not compile there.
std::optional<PlanOutline> outline_of(Database& database, std::string_view statement) {
  PlanOutline outline;
  const auto text = fmt::format("EXPLAIN QUERY PLAN {}", from_first_word(statement));
  sqlite3_stmt* prepared = nullptr;
  sqlite3_set_authorizer(database.handle(), count_field_reads, &outline.field_reads);
  sqlite3_prepare_v2(database.handle(), text.c_str(), -1, &prepared, nullptr);
  sqlite3_set_authorizer(database.handle(), nullptr, nullptr);
  if (prepared == nullptr) return std::nullopt;
  for (Statement plan{prepared}; plan.step();) {
    constexpr std::string_view opening = " VIRTUAL TABLE INDEX ";
    std::string& step = outline.steps.emplace_back(plan.text(3));
    const auto from = step.rfind(opening);
    const auto to = from == std::string::npos ? from : step.find(virtual_scan_mark, from);
    if (to == std::string::npos) continue;
    const auto number = parse_number<std::size_t>(std::string_view{step}.substr(0, to).substr(from + opening.size()));
    if (!number) return std::nullopt;
    outline.scans.push_back(*number);
    step.erase(from, to + virtual_scan_mark.size() - from);
  }
  return outline;
}

// With the indexes of `model`, and a virtual table.
Database probing_database(Database& model, const std::vector<std::string>& hidden_columns, ScanPlanner planner) {
  Database database = Database::temporary();
  create_schema(database);
  const std::string indexes = "SELECT name FROM sqlite_master WHERE type = 'index'";
  const auto kept = model.texts(indexes);
  for (const auto& index : database.texts(indexes)) {
    if (std::ranges::count(kept, index) == 0) database.run("DROP INDEX " + index);
  }
  probe_events(database, hidden_columns, std::move(planner));
  return database;
}

std::optional<RowCondition::Relation> relation_of(int operation) {
  switch (operation) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
      return RowCondition::Relation::equal;
    case SQLITE_INDEX_CONSTRAINT_NE:  // Its collation is not told, but equal bytes are equal in all.
      return RowCondition::Relation::unequal;
    case SQLITE_INDEX_CONSTRAINT_LT:
      return RowCondition::Relation::less;
    case SQLITE_INDEX_CONSTRAINT_LE:
      return RowCondition::Relation::at_most;
    case SQLITE_INDEX_CONSTRAINT_GT:
      return RowCondition::Relation::greater;
    case SQLITE_INDEX_CONSTRAINT_GE:
      return RowCondition::Relation::at_least;
    default:
      return std::nullopt;
  }
}

// Nothing unless it can be tested before the row's JSON and text are made.
std::optional<RowCondition> condition_of(sqlite3_index_info& info, int index, const std::vector<FieldUse>& uses) {
  const auto& constraint = info.aConstraint[index];
  const auto relation = relation_of(constraint.op);
  if (constraint.usable == 0 || constraint.iColumn < 0 || !relation) return std::nullopt;
  const auto column = static_cast<std::size_t>(constraint.iColumn);
  if (column >= event_column::fields &&
      (column < event_column::count || !uses[column - event_column::count].is_value)) {
    return std::nullopt;
  }
  sqlite3_value* constant = nullptr;
  if (sqlite3_vtab_rhs_value(&info, index, &constant) != SQLITE_OK) return std::nullopt;
  if (sqlite3_value_type(constant) == SQLITE_INTEGER) {
    return RowCondition{column, *relation, SqlValue::Type::integer, sqlite3_value_int64(constant)};
  }
  if (sqlite3_value_type(constant) != SQLITE_TEXT || !event_column::holds_text(column) ||
      !same_name(sqlite3_vtab_collation(&info, index), "binary")) {
    return std::nullopt;
  }
  const std::uint8_t* bytes = sqlite3_value_text(constant);
  const auto text = as_text({bytes, static_cast<std::size_t>(sqlite3_value_bytes(constant))});
  return RowCondition{column, *relation, SqlValue::Type::text, 0, std::string{text}};
}

// A virtual table may leave out the rows that fail the conditions which it has taken on, and the columns that it was
// not asked for. So the real one may too. `field_reads` is that of the statement as it was written.
std::optional<EventSelection> selection_of(Database& model, const FieldsAsColumns& probe, std::size_t field_reads) {
  struct OfferedScan {
    std::vector<RowCondition> conditions;
    bool reads_fields = false;
  };
  std::vector<OfferedScan> offers;
  const bool takes_conditions = std::ranges::none_of(words_of(probe.statement), opens_outer_join);
  const auto offer = [&](sqlite3_index_info& info) {
    info.idxNum = static_cast<int>(offers.size());
    OfferedScan& scan = offers.emplace_back();
    scan.reads_fields = (info.colUsed >> event_column::fields & 1) != 0;
    for (int i = 0; takes_conditions && i < info.nConstraint; ++i) {
      auto condition = condition_of(info, i, probe.uses);
      if (!condition) continue;
      scan.conditions.push_back(std::move(*condition));
      info.aConstraintUsage[i].argvIndex = static_cast<int>(scan.conditions.size());
    }
    // So cheap that an OR becomes a scan for each of its sides.
    if (!scan.conditions.empty()) info.estimatedCost = static_cast<double>(info.estimatedRows = 10);
    // Fields are read last, and only if the rest holds.
    std::ranges::sort(scan.conditions, {}, &RowCondition::column);
  };

  EventSelection selection{.scans = {}, .only_named_fields = true};
  std::vector<std::string> hidden_columns;
  for (const FieldUse& use : probe.uses) {
    hidden_columns.push_back(FieldsAsColumns::column_name(hidden_columns.size()));
    selection.fields.push_back(use.field);
  }
  Database database = probing_database(model, hidden_columns, offer);
  const auto outline = outline_of(database, probe.statement);
  // With more reads, the `fields` of another table was taken for that of `events` in an outer query.
  if (!outline || outline->scans.empty() || outline->field_reads != field_reads) return std::nullopt;
  for (const std::size_t scan : outline->scans) {
    if (scan >= offers.size()) return std::nullopt;
    selection.scans.push_back(offers[scan].conditions);
    if (offers[scan].reads_fields) selection.only_named_fields = false;
  }
  return selection;
}

// A lone count(*) has a way of its own through a real table, whose step leaves out the alias.
bool same_steps(const PlanOutline& real, const PlanOutline& stored) {
  return real.steps == stored.steps || (stored.steps.size() == 1 && stored.scans.size() == 1 &&
                                        real.steps == std::vector<std::string>{"SCAN events"});
}

// For min(id) or max(id), a real table is walked from one end to the first match. A store would be read whole, which
// is too slow if another step repeats that.
bool repeats_search_from_an_end(const PlanOutline& outline) {
  return outline.steps.size() > 1 && std::ranges::any_of(outline.steps, [](const std::string& step) {
           return step.starts_with("SEARCH ") && step.find(" USING ") == std::string::npos;
         });
}

// A store has no index, so it stands in only where the steps stay the same. Then so do the order and the complexity.
void plan_store(Database& model, std::string_view statement, const PlanOutline& real, EventPlan& plan) {
  std::vector<GroupColumn> asked;
  std::vector<GroupColumn> offered;
  Database database = probing_database(model, {}, [&](sqlite3_index_info& info) {
    if (asked.empty()) asked = grouping_asked(info);
    offer_order(info, offered);
  });
  const auto stored = outline_of(database, statement);
  plan.only_scans = stored && same_steps(real, *stored) && !repeats_search_from_an_end(real);
  if (!plan.only_scans || stored->scans.size() != 1 || asked.empty()) return;

  // The groups must take the place of the sort, and change nothing else.
  offered = asked;
  const auto grouped = outline_of(database, statement);
  if (!grouped || grouped->steps.size() + 1 != stored->steps.size()) return;
  auto steps = stored->steps;
  const auto gone = std::ranges::mismatch(steps, grouped->steps).in1;
  if (*gone != "USE TEMP B-TREE FOR GROUP BY") return;
  steps.erase(gone);
  if (steps == grouped->steps) plan.grouping = asked;
}

}  // namespace

EventPlan plan_events(Database& database, std::string_view statement) {
  EventPlan plan;
  if (std::ranges::any_of(words_of(statement), needs_plain_table)) return plan;
  const auto real = outline_of(database, statement);
  if (!real) return plan;
  auto selection = selection_of(database, fields_as_columns(statement), real->field_reads);
  if (!selection) selection = selection_of(database, {std::string{statement}, {}}, real->field_reads);
  if (selection) plan.selection = std::move(*selection);
  plan_store(database, statement, *real, plan);
  return plan;
}

}  // namespace sonde::sql
