#include "host/formats/export/export.hpp"

#include "host/formats/sqlite/fill.hpp"
#include "host/formats/sqlite/schema.hpp"
#include "host/output/wording.hpp"

namespace sonde {

ExportResult export_sqlite(const ExportJob& job) {
  auto database = sql::Database::for_writing(job.path);
  sql::create_schema(database);
  auto filled =
      sql::fill_database(database, sql::Demand::everything(), job.sources.at(0).input, job.stacks, job.show_progress);
  return {count_text(filled.summary.events, "events") + " and " + count_text(filled.summary.samples, "samples"),
          std::move(filled.warnings)};
}

}  // namespace sonde
