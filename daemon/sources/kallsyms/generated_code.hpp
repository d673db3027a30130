#pragma once

#include <optional>
#include <string>

namespace sonde {

// /proc/kallsyms ends with the code that the kernel generates: BPF programs, and the trampolines of tracers and probes.
// This text differs once that may have changed. Nothing if we are not allowed to know.
std::optional<std::string> generated_code_identity(std::string_view arch);

}  // namespace sonde
