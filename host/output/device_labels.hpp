#pragma once

#include "host/formats/shared_axis.hpp"

namespace sonde {

// Says of replay's lines which device they are from.
class DeviceLabels {
 public:
  DeviceLabels(const SharedAxis& axis, bool json);

  // In text, comment lines that state the bounds.
  const std::string& heading() const { return heading_; }
  // `lines` are what a printer made of the record.
  void append(const SharedAxis::Placed& placed, std::string_view lines, std::string& out) const;

 private:
  bool json_;
  std::vector<std::string> labels_;
  std::string heading_;
};

}  // namespace sonde
