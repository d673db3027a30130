#pragma once

#include "host/formats/sqlite/database.hpp"
#include "host/output/writer.hpp"

namespace sonde::sql {

enum class ResultForm : std::uint8_t { table, csv, json };

// The rows of a statement that has made its first step, with `has_row` as the outcome. They may hold any bytes.
void write_result(Statement& statement, bool has_row, ResultForm form, Writer& out);

}  // namespace sonde::sql
