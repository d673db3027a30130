#include "common/base/error.hpp"
#include "host/formats/export/export.hpp"
#include "host/formats/export/export_file.hpp"
#include "host/output/wording.hpp"

namespace sonde {

ExportResult export_kallsyms(const ExportJob& job) {
  Input& input = job.sources.front().input;
  input.need_only({.only_counts = true});
  while (input.next() != nullptr) continue;
  if (input.kernel_symbols().empty()) {
    throw SetupError{job.sources.front().name + " holds no kernel symbols",
                     "copy /proc/kallsyms from the device, as root and before it restarts"};
  }
  const auto listing = input.kernel_symbols().listing();
  ExportFile out{job.path};
  out.write(as_bytes(listing));
  out.flush();
  ExportResult result{count_text(static_cast<std::uint64_t>(std::ranges::count(listing, '\n')), "kernel symbols"), {}};
  if (!input.kernel_symbols().modules().rivals().empty()) {
    result.warnings.push_back("some modules had the same address in turn, and this file knows no time: it says '" +
                              std::string{KernelSymbols::reused_name} + "' there; 'sonde report' has their names");
  }
  return result;
}

}  // namespace sonde
