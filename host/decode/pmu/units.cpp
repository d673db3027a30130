#include "host/decode/pmu/units.hpp"

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/pmu/device.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {
namespace {

// "hisi_sccl,ddrc" stands for hisi_sccl1_ddrc0 and its like.
bool has_numbered_parts(std::string_view parts, std::string_view name) {
  while (!parts.empty()) {
    const auto part = take_until(parts, ',');
    if (!name.starts_with(part)) return false;
    name.remove_prefix(part.size());
    name.remove_prefix(std::min(name.size(), name.find_first_not_of("0123456789_")));
  }
  return name.empty();
}

}  // namespace

std::string pmu_family(std::string_view unit) {
  using Pair = std::pair<std::string_view, std::string_view>;
  constexpr auto irregular = std::to_array<Pair>({{"", "cpu"},
                                                  {"cpu", "cpu"},
                                                  {"cbo", "uncore_cbox"},
                                                  {"sbo", "uncore_sbox"},
                                                  {"qpi ll", "uncore_qpi"},
                                                  {"upi ll", "uncore_upi"},
                                                  {"imph-u", "uncore_arb"},
                                                  {"ncu", "uncore_clock"},
                                                  {"imc_dclk", "uncore_imc"},
                                                  {"l3pmc", "amd_l3"},
                                                  {"dfpmc", "amd_df"},
                                                  {"umcpmc", "amd_umc"},
                                                  {"cpu-m-cf", "cpum_cf"},
                                                  {"cpu-m-sf", "cpum_sf"},
                                                  {"pai-crypto", "pai_crypto"},
                                                  {"pai-ext", "pai_ext"}});
  auto lower = lower_case(unit);
  const auto* const found = std::ranges::find(irregular, lower, &Pair::first);
  if (found != irregular.end()) return std::string{found->second};
  for (const auto* const whole : {"cpu_", "hisi_", "imx", "arm_", "ali_", "uncore_"}) {
    if (lower.starts_with(whole)) return lower;
  }
  return "uncore_" + lower;
}

bool is_event_of(const EventTable& table, const VendorEvent& event, const wire::PmuFolder& pmu) {
  const auto* const identifier = find_pmu_file(pmu, "identifier");
  if (!event.compat.empty() && identifier != nullptr && !same_name(identifier->text, event.compat)) return false;
  const auto family = pmu_family(event.unit);
  if (family == "cpu") {
    return table.core_pmus.empty() ? is_core_pmu(pmu) : std::ranges::count(table.core_pmus, pmu.name) != 0;
  }
  if (family.find(',') != std::string::npos) return has_numbered_parts(family, pmu.name);
  return names_pmu(family, pmu.name) || names_pmu(event.unit, pmu.name);
}

TableEvent encoding_on(const VendorEvent& event, const wire::PmuFolder& pmu) {
  if (!event.refusal.empty()) {
    throw SetupError{"cannot encode " + printable(event.name) + ": " + event.refusal,
                     "`sonde pmu list --target TARGET` shows the device's own events"};
  }
  const auto has = [&](const std::string& term) { return find_pmu_file(pmu, "format/" + term) != nullptr; };
  std::vector<std::string> texts;
  for (auto& [name, value] : parse_terms(event.encoding.terms)) {
    if (name == "cmask" && !has(name) && has("thresh")) name = "thresh";
    // A power control unit has only the top two bits of a umask, under another name.
    if (name == "umask" && !has(name) && has("occ_sel") && event.umask % 64 == 0) {
      name = "occ_sel";
      value = hex_term(event.umask / 64);
    }
    texts.push_back(value ? name + "=" + *value : name);
  }
  auto encoding = event.encoding;
  encoding.terms = join(texts, ",");
  return encoding;
}

}  // namespace sonde
