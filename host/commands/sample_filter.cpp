#include "host/commands/sample_filter.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "host/commands/shared_options.hpp"
#include "host/output/wording.hpp"

namespace sonde {

std::vector<Option> filter_options(SampleFilter& filter) {
  return {
      pid_option("Only this process or thread", filter.pid),
      optional_text("--comm", "NAME", "Only processes and threads of this name, which may be a glob", filter.comm),
      optional_text("--counter", "NAME", "Only this counter", filter.counter),
      cpu_option(filter.cpu),
      from_option([&filter](std::uint64_t time_ns) { filter.from_ns = time_ns; }),
      to_option([&filter](std::uint64_t time_ns) { filter.to_ns = time_ns; }),
  };
}

void settle_filter(SampleFilter& filter, bool for_json) {
  check_time_order(filter.from_ns, filter.to_ns);
  if (for_json) return;
  const TimeRange time = widened_to_printed({filter.from_ns, filter.to_ns});
  filter.from_ns = time.first_ns;
  filter.to_ns = time.last_ns;
}

std::string why_no_samples(const Summary& recording, const Device& device, const SampleFilter& filter) {
  if (recording.samples == 0) {
    const auto& counters = device.counters;
    if (counters.empty()) return "the recording holds no samples; record some with 'sonde record --sample 999'";
    return "the recording holds no samples of " + join(counters, " or ") +
           "; record for longer while the device is busy, or at a higher --sample rate";
  }
  std::vector<std::string> sampled;
  for (const auto& counter : recording.counters) sampled.push_back(counter_name(device, counter.first));
  if (filter.counter && std::ranges::find(sampled, *filter.counter) == sampled.end()) {
    return "the recording holds no samples of '" + *filter.counter + "'; it has " + join(sampled, ", ");
  }
  std::vector<std::string> terms;
  if (filter.pid) terms.push_back("of a process or thread " + std::to_string(*filter.pid) + " (--pid)");
  if (filter.comm) terms.push_back("of a process or thread named '" + *filter.comm + "' (--comm)");
  if (filter.cpu)
    terms.push_back("from CPU " + std::to_string(*filter.cpu) +
                    " (--cpu; perf records a sample's CPU only with -a or --sample-cpu)");
  if (filter.from_ns > 0 || filter.to_ns < UINT64_MAX) {
    terms.push_back("in that part of the recording's " + seconds_text(recording.first_time_ns.value_or(0)) + " to " +
                    seconds_text(recording.last_time_ns.value_or(0)) + " s (--from, --to)");
  }
  if (terms.empty()) return "only idle or exiting threads left a CPU; record for longer while the device is busy";
  return "no sample is " + join(terms, " and ") + "; leave that out to see what was sampled";
}

}  // namespace sonde
