#include "host/commands/code_arguments.hpp"

#include "host/commands/sample_filter.hpp"
#include "host/commands/shared_options.hpp"
#include "host/output/code_views.hpp"

namespace sonde {

std::vector<Option> CodeArguments::declare() {
  std::vector<Option> list{
      flag_option("--skid", "Charge each sample to the instruction before it, in straight-line code", options.skid),
      flag_option("--json", "Print one JSON object", json)};
  for (Option& option : filter_options(options.filter)) list.push_back(std::move(option));
  for (Option& option : symbol_options(options.symbols)) list.push_back(std::move(option));
  return list;
}

std::vector<std::string> sampling_warnings(const SampledCode& code) {
  auto warnings = sampling_caveats(code);
  if (code.counter) return warnings;
  warnings.insert(warnings.begin(),
                  code.has_off_cpu_samples
                      ? "the only samples are of threads that left a CPU, which tell nothing of instructions; record "
                        "with --sample 999"
                      : why_no_samples(code.recording, code.device, code.options.filter));
  return warnings;
}

}  // namespace sonde
