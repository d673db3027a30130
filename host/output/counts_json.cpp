#include "host/output/counts.hpp"
#include "host/output/json_value.hpp"

namespace sonde {

void write_counts_json(const CountTable& table, CountSpan span, Writer& out) {
  Json rows = Json::array();
  for (const CountRow& row : table.rows) {
    const bool is_whole = row.value && !row.is_scaled() && *row.value == static_cast<double>(row.count);
    rows.push_back({{"name", row.name},
                    {"cpu", or_null(row.cpu)},
                    {"value", is_whole ? Json(row.count) : or_null(row.value)},
                    {"unit", text_or_null(row.unit)},
                    {"scaled", row.is_scaled()},
                    {"count", row.count},
                    {"enabled_ns", row.enabled_ns},
                    {"running_ns", row.running_ns}});
  }
  const Json line{{"kind", span == CountSpan::total ? "total" : "interval"},
                  {"from_ns", table.from_ns},
                  {"to_ns", table.to_ns},
                  {"counters", std::move(rows)}};
  out.write(json_text(line) + '\n');
}

}  // namespace sonde
