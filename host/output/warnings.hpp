#pragma once

#include <string>
#include <vector>

#include "host/formats/input.hpp"
#include "host/pass/loss_tally.hpp"
#include "host/pass/stacks.hpp"

// What a result lacks, in the same words for every command.
namespace sonde {

// One for each source and cause: "at least 12 events in 3 gaps: the kernel's ring was full".
std::vector<std::string> loss_phrases(const LossTally& losses);
// The same after "lost ", and whether names and maps may be stale.
std::vector<std::string> loss_sentences(const LossTally& losses);
constexpr std::string_view stale_tasks_warning = "task records may have been lost, so names and maps may be stale";

// What every command tells once it has read its input: the recorder's notices, hidden kernel addresses, what was passed
// over, and a cut.
std::vector<std::string> input_warnings(const Input& input);
// For the counts of events that could not be decoded, unless they are 0.
std::vector<std::string> payload_warnings(std::uint64_t without_format, std::uint64_t damaged);
// For a timeline that has hit its limit, and for one that was recorded for some threads only.
std::string timeline_limit_sentence(std::uint64_t limit, std::uint64_t last_ns);
std::string filtered_switches_sentence();

// Both put `opening` before each warning, to name the file that it is about, say.
void add_warnings(std::vector<std::string>& warnings, const std::vector<std::string>& more,
                  const std::string& opening = "");
// To standard error, made safe for a terminal.
void print_warnings(const std::vector<std::string>& warnings, const std::string& opening = "");

// For stacks that were too short it names a size. Empty if there is none.
std::string remedy_for(const CountedCut& cut);

// What happened, then any details and the remedy.
std::vector<std::string> doubt_clauses(const CountedDoubt& counted);

// What was unverified, unknown or cut. Each entry says what happened, then any details and the remedy.
struct ShortfallList {
  std::string_view heading;
  std::string_view opening;  // For an entry that stands without the heading.
  std::vector<std::vector<std::string>> entries;
};
// Only lists that have entries.
std::vector<ShortfallList> shortfall_lists(const Shortfalls& shortfalls);
// The same, one sentence each.
std::vector<std::string> shortfall_sentences(const Shortfalls& shortfalls);

// Those sentences, and the symbolizer's warnings. `samples` has the number of samples of each stack.
std::vector<std::string> stack_caveats(const NamedStacks& named, const std::vector<std::uint64_t>& samples);

}  // namespace sonde
