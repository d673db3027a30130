#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "common/abi/target.hpp"

namespace sonde {

// The kernel's constant strings by address, from tracefs's printk_formats.
class PrintkFormats {
 public:
  // Takes whole lines. Lines that are not entries are passed over.
  void add(std::string_view text);

  // Null if the address is not listed.
  const std::string* find(TargetAddress address) const;
  // In the form that add() takes, by address.
  std::string listing() const;

 private:
  std::unordered_map<TargetAddress, std::string> strings_;
};

}  // namespace sonde
