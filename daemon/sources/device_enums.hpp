#pragma once

#include "common/abi/btf_enums.hpp"

namespace sonde {

// Looks for enumerators in the running kernel's BTF, and for those that it lacks in its modules'.
class DeviceEnums {
 public:
  explicit DeviceEnums(EnumNames names, std::string folder = "/sys/kernel/btf");

  // False once there is no more to read.
  bool read_piece();
  EnumValues values() const { return search_.values(); }

 private:
  bool open(const std::string& name);

  std::string folder_;
  BtfEnums search_;
  std::vector<std::string> modules_;  // Still to be read.
  bool is_open_ = false;
  bool reads_modules_ = false;
};

}  // namespace sonde
