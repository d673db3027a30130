#include "host/output/device_labels.hpp"

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "host/output/clock_text.hpp"
#include "host/output/replay_printer.hpp"

namespace sonde {

DeviceLabels::DeviceLabels(const SharedAxis& axis, bool json) : json_{json} {
  std::size_t width = 0;
  for (const auto& member : axis.members()) {
    labels_.push_back(json ? json_string(member.label) : printable(member.label));
    width = std::max(width, labels_.back().size());
  }
  if (json) return;
  for (std::size_t i = 0; i < labels_.size(); ++i) {
    labels_[i] = fmt::format("{:<{}} ", labels_[i], width);
    heading_ += fmt::format("# {} {}\n", labels_[i], placement_text(axis.members()[i]));
  }
  if (const auto bound_ns = pair_bound_ns(axis)) {
    heading_ +=
        fmt::format("# Two devices' lines are in their true order if more than {} apart.\n", bound_text(*bound_ns));
  }
}

void DeviceLabels::append(const SharedAxis::Placed& placed, std::string_view lines, std::string& out) const {
  const auto& label = labels_[placed.member];
  if (json_) {
    lines.remove_suffix(std::string_view{"}\n"}.size());
    fmt::format_to(std::back_inserter(out), "{},\"device\":{},\"device_time_ns\":{},\"bound_ns\":{}}}\n", lines, label,
                   placed.own_time_ns, placed.bound_ns ? std::to_string(*placed.bound_ns) : "null");
    return;
  }
  // On every line, so that a marker of several lines cannot pass for another device's.
  while (!lines.empty()) out.append(label).append(take_until(lines, '\n')).push_back('\n');
}

}  // namespace sonde
