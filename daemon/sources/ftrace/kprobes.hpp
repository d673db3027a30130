#pragma once

#include "daemon/sources/tracefs.hpp"

namespace sonde {

struct KprobeDefinition {
  std::string event;
  std::string line;  // For kprobe_events.
};

// `spec` is the kernel's "p[:NAME] PLACE ARGUMENTS" or "r[:NAME] ...", or just "PLACE ARGUMENTS". Whatever group it
// names, the probe goes into `group`.
KprobeDefinition define_kprobe(std::string_view spec, std::string_view group);

void add_kprobe(const TraceFolder& top, const std::string& line);
// Those whose GROUP/EVENT is `name`, or begins with it if it ends with the slash. False if there were none.
bool remove_kprobes(const TraceFolder& top, std::string_view name);

}  // namespace sonde
