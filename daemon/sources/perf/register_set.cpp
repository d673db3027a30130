#include "daemon/sources/perf/register_set.hpp"

#include "common/base/error.hpp"

namespace sonde {

RegisterSet user_registers_of(std::string_view arch) {
  using enum RegisterSet::Family;
  const auto first = [](unsigned count) { return (std::uint64_t{1} << count) - 1; };
  if (arch.starts_with("aarch64")) return {first(33), 31, 32, arm};
  if (arch.starts_with("arm")) return {first(16), 13, 15, arm};
  if (arch == "x86_64") return {0xff0fff, 7, 8, x86};  // It refuses the data segment registers.
  if (arch.starts_with('i') && arch.ends_with("86")) return {first(16), 7, 8, x86};
  if (arch.starts_with("ppc")) return {first(39), 1, 32, ppc};  // Up to CCR. Later ones vary with the kernel.
  // Leaf functions save general registers in floating ones.
  if (arch.starts_with("s390")) return {first(34), 15, 33, s390};
  throw SetupError{"sonded cannot copy stacks on " + std::string{arch} + ", only on ARM, x86, PowerPC and s390",
                   "use --sample without --stacks and --off-cpu"};
}

}  // namespace sonde
