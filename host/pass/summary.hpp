#pragma once

#include <string>

#include "host/formats/input.hpp"
#include "host/pass/loss_tally.hpp"
#include "host/pass/weights.hpp"

namespace sonde {

// How much a recording holds: the tally that a Pass keeps of all records, whichever its observers choose.
struct Summary {
  struct Counter {
    std::uint64_t samples = 0;
    Periods periods;  // Of those that were read.
  };

  std::uint64_t events = 0;
  std::uint64_t samples = 0;
  std::map<std::uint32_t, Counter> counters;  // Those with samples, by Sample::counter.
  // Of events and samples: state records may be stamped long before either.
  std::optional<std::uint64_t> first_time_ns;
  std::optional<std::uint64_t> last_time_ns;
  LossTally losses;
  bool has_stack_copies = false;  // Among the samples that were added.

  void add(const Record& record);
  void add(const Skipped& skipped);
  // Copies with all their words, which may hold secrets.
  bool has_whole_stacks(const Device& device) const { return has_stack_copies && !device.masks_stacks; }
};

// The name of Sample::counter, or a stand-in if the recording gives none.
std::string counter_name(const Device& device, std::uint32_t counter);

// Every counter that the recording declares or has samples of, in order, with its number of samples.
std::map<std::uint32_t, std::uint64_t> samples_of_all_counters(const Summary& summary, const Device& device);

}  // namespace sonde
