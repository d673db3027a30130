#pragma once

#include <functional>

#include "host/formats/sqlite/database.hpp"
#include "host/formats/sqlite/schema.hpp"
#include "host/output/writer.hpp"

namespace sonde::sql {

enum class ResultForm : std::uint8_t { table, csv, json };

// One statement from the user, which may only read.
class Query {
 public:
  // The tables may still be empty. Throws UsageError for a wrong statement. Keeps the reference.
  Query(Database& database, std::string text);

  // What it reads.
  const TableDemand& demand() const { return demand_; }
  // Before the tables are filled, which is quicker without them.
  void drop_unused_indexes();
  // Until the first row is there, `working` is called now and then. `ready` is called once, before any is written.
  void run(ResultForm form, Writer& out, std::function<void()> working, const std::function<void()>& ready);

 private:
  Statement prepare();
  void demand_join_columns();

  Database& database_;
  std::string text_;
  TableDemand demand_;
};

}  // namespace sonde::sql
