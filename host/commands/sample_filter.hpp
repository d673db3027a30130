#pragma once

#include "common/options/command.hpp"
#include "host/pass/sample_filter.hpp"

// The flags that choose samples.
namespace sonde {

// --pid, --comm, --counter, --cpu, --from and --to. They point into the filter.
std::vector<Option> filter_options(SampleFilter& filter);
// After they are set. Throws UsageError for times in the wrong order.
void settle_filter(SampleFilter& filter, bool for_json);

// Why it chose none, and the remedy.
std::string why_no_samples(const Summary& recording, const Device& device, const SampleFilter& filter);

}  // namespace sonde
