#include "host/output/json_value.hpp"

#include "host/model/names.hpp"

namespace sonde {

void add_losses(Json& document, const LossTally& losses) {
  document["lost"] = losses.known_count();
  document["lost_exact"] = losses.exact();
  Json& list = document["losses"] = Json::array();
  for (const auto& [kind, sum] : losses.kinds()) {
    list.push_back({{"source", name_of(kind.first)},
                    {"cause", name_of(kind.second)},
                    {"unit", unit_of(kind.first)},
                    {"count", sum.uncounted_gaps < sum.gaps ? Json(sum.count) : Json()},
                    {"gaps", sum.gaps},
                    {"uncounted_gaps", sum.uncounted_gaps}});
  }
}

}  // namespace sonde
