#include "host/model/record.hpp"

namespace sonde {
namespace {

struct Wording {
  std::string_view name;
  std::string_view phrase;
};

Wording wording_of(LossCause cause) {
  switch (cause) {
    case LossCause::ring_full:
      return {"ring_full", "the kernel's ring was full"};
    case LossCause::nested_writers:
      return {"nested_writers", "interrupts lapped the kernel's ring"};
    case LossCause::throttled:
      return {"throttled", "the kernel throttled the counter"};
    case LossCause::driver:
      return {"driver", "the PMU driver dropped them"};
    case LossCause::spool_full:
      return {"spool_full", "sonded's memory was full"};
    case LossCause::damage:
      return {"damage", "the file is damaged"};
    case LossCause::size_limit:
      return {"size_limit", "the file had reached its size limit"};
    case LossCause::cpu_hotplug:
      return {"cpu_hotplug", "the CPU had just come online"};
    case LossCause::no_ring:
      return {"no_ring", "the kernel gave the CPU no ring"};
    case LossCause::silent_counter:
      return {"silent_counter", "the counter's interrupt never came"};
  }
  return {"unknown", "the cause is unknown to this version"};
}

}  // namespace

bool may_hold(StreamKind lost, StreamKind wanted) {
  if (lost == StreamKind::records && type_of(wanted).encoding == StreamEncoding::perf_records) return true;
  return lost == wanted || lost == StreamKind::frames;
}

std::string_view name_of(CpuMode mode) {
  switch (mode) {
    case CpuMode::kernel:
      return "kernel";
    case CpuMode::user:
      return "user";
    case CpuMode::hypervisor:
      return "hypervisor";
    case CpuMode::guest_kernel:
      return "guest_kernel";
    case CpuMode::guest_user:
      return "guest_user";
    case CpuMode::unknown:
      break;
  }
  return "unknown";
}

std::string_view name_of(LossCause cause) { return wording_of(cause).name; }
std::string_view explanation_of(LossCause cause) { return wording_of(cause).phrase; }

}  // namespace sonde
