// A user's statement, as the advice and the plan read it. It is never run.
#include <algorithm>
#include <cstdlib>

#include "common/base/bytes.hpp"
#include "common/base/text.hpp"
#include "host/commands/query/advice.hpp"
#include "host/commands/query/statement_text.hpp"
#include "host/formats/sqlite/schema.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  static sql::Database database = [] {
    auto made = sql::Database::temporary();
    sql::create_schema(made);
    made.run("INSERT INTO events (event) VALUES ('sched_switch'); INSERT INTO formats (field) VALUES ('next_pid')");
    return made;
  }();
  const auto text = as_text(ByteView{data, size});
  const auto rest = sql::from_first_word(text);
  if (!text.ends_with(rest) || rest.starts_with(';') || sql::from_first_word(rest) != rest) std::abort();
  const auto probe = sql::fields_as_columns(text);
  if (probe.uses.empty() != (probe.statement == text)) std::abort();
  const auto words = sql::words_of(probe.statement);
  for (std::size_t use = 0; use < probe.uses.size(); ++use) {
    if (std::ranges::count(words, sql::FieldsAsColumns::column_name(use)) == 0) std::abort();
  }
  sql::doubts_about(database, text, sql::TableDemand::everything());
  for (const std::string kind : {"no such table: ", "no such column: ", ""}) {
    const std::string message = sql::wrong_statement(database, text, kind + std::string{text}).what();
    if (printable(message) != message) std::abort();
  }
  return 0;
}
