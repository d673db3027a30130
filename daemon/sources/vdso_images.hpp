#pragma once

#include <array>
#include <utility>

#include "common/wire/messages.hpp"

namespace sonde {

// Copies the kernel's vdso out of the first process that shows it. A 64-bit kernel has another for 32-bit programs.
class VdsoImages {
 public:
  // `task` has `map`, which may be any.
  void observe(std::int32_t task, const wire::Mapping& map);
  // Those found since the last call.
  std::vector<wire::Image> take() { return std::exchange(found_, {}); }

 private:
  std::array<bool, 2> known_{};  // Narrow, and wide.
  std::vector<wire::Image> found_;
};

}  // namespace sonde
