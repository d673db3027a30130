#include "host/cli/sample_filter.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/options/values.hpp"
#include "host/cli/reading.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

Option seconds_option(const std::string& name, std::string help, std::uint64_t& time_ns) {
  return {name, "SECONDS", std::move(help),
          [name, &time_ns](const std::string& text) { time_ns = parse_seconds_as_ns(name, text); }};
}

}  // namespace

std::vector<Option> filter_options(SampleFilter& filter) {
  return {
      pid_option("Only this process or thread", filter.pid),
      optional_text("--comm", "NAME", "Only threads of this name", filter.comm),
      optional_text("--counter", "NAME", "Only this counter", filter.counter),
      {"--cpu", "N", "Only this CPU",
       [&filter](const std::string& text) {
         filter.cpu = static_cast<std::uint32_t>(parse_count("--cpu", text, 0, INT32_MAX));
       }},
      seconds_option("--from", "Only from this time on, as replay prints times", filter.from_ns),
      seconds_option("--to", "Only up to this time", filter.to_ns),
  };
}

void settle_filter(SampleFilter& filter, bool for_json) {
  if (filter.from_ns > filter.to_ns) throw UsageError{"--from is later than --to", "swap them"};
  if (for_json) return;
  // As in replay's text, where a printed time chooses all that round to it.
  if (filter.from_ns % 1000 == 0 && filter.from_ns > 0) filter.from_ns -= 500;
  if (filter.to_ns % 1000 == 0) filter.to_ns += 499;
}

std::string why_no_samples(const Summary& recording, const Device& device, const SampleFilter& filter) {
  if (recording.samples == 0) {
    const auto& counters = device.counters;
    if (counters.empty()) return "the recording holds no samples; record some with 'sonde record --sample 999'";
    return "the recording holds no samples of " + join(counters, " or ") +
           "; record for longer while the device is busy, or at a higher --sample rate";
  }
  std::vector<std::string> sampled;
  for (const auto& counter : recording.samples_by_counter) sampled.push_back(counter_name(device, counter.first));
  if (filter.counter && std::ranges::find(sampled, *filter.counter) == sampled.end()) {
    return "the recording holds no samples of '" + *filter.counter + "'; it has " + join(sampled, ", ");
  }
  std::vector<std::string> terms;
  if (filter.pid) terms.push_back("of a process or thread " + std::to_string(*filter.pid) + " (--pid)");
  if (filter.comm) terms.push_back("of a thread named '" + *filter.comm + "' (--comm)");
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
