#include "host/model/call_chain.hpp"

namespace sonde {
namespace {

// Markers are small negative numbers (include/uapi/linux/perf_event.h perf_callchain_context).
std::optional<CpuMode> context_marked_by(std::uint64_t word) {
  const auto number = static_cast<std::int64_t>(word);
  if (number >= 0 || number < -4095) return std::nullopt;
  switch (number) {
    case -32:
      return CpuMode::hypervisor;
    case -128:
      return CpuMode::kernel;
    case -512:
      return CpuMode::user;
    case -2176:
      return CpuMode::guest_kernel;
    case -2560:
      return CpuMode::guest_user;
    default:
      return CpuMode::unknown;
  }
}

}  // namespace

void read_call_chain(const Sample& sample, std::endian order, std::vector<StackFrame>& frames) {
  frames.clear();
  CpuMode mode = sample.mode;
  bool is_return = false;
  for (auto rest = sample.call_chain; rest.size() >= 8; rest = rest.subspan(8)) {
    const auto word = load<std::uint64_t>(rest.data(), order);
    if (const auto context = context_marked_by(word)) {
      mode = *context;
      is_return = false;
    } else if (word != 0) {  // PowerPC stores 0 for a slot that it cannot trust (arch/powerpc/perf/callchain.c).
      frames.push_back({TargetAddress{word}, mode, is_return});
      is_return = true;
    }
  }
}

void read_stack(const Sample& sample, std::endian order, std::vector<StackFrame>& frames) {
  read_call_chain(sample, order, frames);
  // ARM and arm64 start a tracepoint's chain at its caller, and then find that again. The scheduler does not recurse.
  if (sample.leaves_cpu && frames.size() > 1 && frames[0].address == frames[1].address)
    frames.erase(frames.begin() + 1);
  if (sample.address && (frames.empty() || frames.front().mode != sample.mode)) {
    frames.insert(frames.begin(), {*sample.address, sample.mode, false});
  }
}

}  // namespace sonde
