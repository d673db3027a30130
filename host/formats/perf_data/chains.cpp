#include "host/formats/perf_data/chains.hpp"

#include <linux/perf_event.h>

#include <fmt/core.h>

#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

std::uint64_t context_marker(CpuMode mode) {
  switch (mode) {
    case CpuMode::kernel:
      return PERF_CONTEXT_KERNEL;
    case CpuMode::hypervisor:
      return PERF_CONTEXT_HV;
    case CpuMode::guest_kernel:
      return PERF_CONTEXT_GUEST_KERNEL;
    case CpuMode::guest_user:
      return PERF_CONTEXT_GUEST_USER;
    default:
      return PERF_CONTEXT_USER;
  }
}

}  // namespace

UnwoundChains::UnwoundChains(const StackOptions& options, const Machine& machine, const Input& input)
    : symbolizer_{options.symbols, machine, input.device(), input.kernel_symbols()},
      unwinder_{options.unwind, symbolizer_, machine, input.device()},
      chain_{input.device().byte_order} {}

ByteView UnwoundChains::chain_of(const Sample& sample, std::optional<std::int32_t> pid) {
  unwinder_.unwind(sample, pid, stack_);
  ++count_;
  if (stack_.cut) ++cuts_[*stack_.cut];
  chain_.clear();
  std::optional<CpuMode> mode;
  for (const StackFrame& frame : stack_.frames) {
    if (std::exchange(mode, frame.mode) != frame.mode) chain_.u64(context_marker(frame.mode));
    // perf names an address as it stands, and the one after a call may be in the next function or line.
    chain_.u64(value_of(frame.mode == CpuMode::user ? frame.instruction() : frame.address));
  }
  return chain_.view();
}

void UnwoundChains::append_warnings(std::vector<std::string>& warnings) const {
  if (count_ == 0) return;
  warnings.push_back("the registers and stack copies of " + count_text(count_, "samples") +
                     " became call chains; --stack-copies keeps them as they are");
  for (const auto& [reason, count] : cuts_) {
    warnings.push_back(fmt::format("{} cut short, which perf.data cannot mark: {}", count_text(count, "stacks"),
                                   cause_and_remedy(describe(reason))));
  }
  add_warnings(warnings, symbolizer_.warnings());
}

}  // namespace sonde
