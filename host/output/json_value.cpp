#include "host/output/json_value.hpp"

#include "host/model/record.hpp"

namespace sonde {

Json weight_json(std::uint64_t amount, std::uint64_t unit) {
  if (amount <= UINT64_MAX / unit) return amount * unit;
  return static_cast<double>(amount) * static_cast<double>(unit);
}

void add_losses(Json& document, const LossTally& losses) {
  document["lost"] = losses.known_count();
  document["lost_exact"] = losses.exact();
  Json& figures = document["lost_by_unit"] = Json::array();
  for (const auto& [source, figure] : losses.figures().by_source()) {
    figures.push_back(
        {{"source", figure.type.name}, {"unit", figure.type.units}, {"count", figure.count}, {"exact", figure.exact}});
  }
  Json& list = document["losses"] = Json::array();
  for (const auto& [kind, sum] : losses.kinds()) {
    list.push_back({{"source", sum.type.name},
                    {"cause", name_of(kind.second)},
                    {"unit", sum.type.units},
                    {"count", sum.uncounted_gaps < sum.gaps ? Json(sum.count) : Json()},
                    {"gaps", sum.gaps},
                    {"uncounted_gaps", sum.uncounted_gaps}});
  }
}

}  // namespace sonde
