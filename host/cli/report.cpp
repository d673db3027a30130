#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/cli/commands.hpp"
#include "host/cli/reading.hpp"
#include "host/output/documents.hpp"

namespace sonde {
namespace {

struct ReportArguments {
  std::string path;
  ProfileOptions options;
  bool json = false;
};

std::string why_no_samples(const Profile& profile, const ProfileOptions& options, const Device& device) {
  if (profile.recording.samples == 0) {
    if (device.counters.empty()) return "the recording holds no samples; record some with 'sonde record --sample 999'";
    return "the recording holds no samples of " + join(device.counters, " or ") +
           "; record for longer while the device is busy, or at a higher --sample rate";
  }
  std::vector<std::string> sampled;
  for (const auto& counter : profile.recording.samples_by_counter) {
    sampled.push_back(counter_name(device, counter.first));
  }
  if (options.counter && std::ranges::find(sampled, *options.counter) == sampled.end()) {
    return "the recording holds no samples of '" + *options.counter + "'; it has " + join(sampled, ", ");
  }
  return "no sample is of a process or thread " + std::to_string(options.pid.value_or(0)) +
         "; leave out --pid to see which were sampled";
}

void run_report(const ReportArguments& arguments) {
  const bool folded = arguments.options.stacks;
  if (folded && arguments.json) throw UsageError{"--folded and --json are two forms of output", "choose one"};
  Reading reading{arguments.path};
  const Profile profile = build_profile(reading.input(), arguments.options);
  reading.end_progress();

  std::vector<std::string> warnings;
  if (folded || profile.counters.empty()) warnings = report_caveats(profile);
  if (profile.counters.empty()) {
    warnings.push_back(why_no_samples(profile, arguments.options, reading.input().device()));
  }
  if (arguments.json) {
    write_report_json(profile, reading.input().status(), reading.out());
  } else if (!folded) {
    write_report_text(profile, reading.out());
  } else if (!profile.counters.empty()) {
    // The samples of two counters do not add up.
    write_folded(profile.counters.front(), reading.out());
    if (profile.counters.size() > 1) {
      warnings.push_back("these are the stacks of " + profile.counters.front().name +
                         " alone; choose another counter with --counter, such as " + profile.counters[1].name);
    }
  }
  reading.finish(warnings);
}

}  // namespace

Command report_command() {
  const auto arguments = std::make_shared<ReportArguments>();
  ProfileOptions& options = arguments->options;
  Command command{
      "report",
      "Show where the samples fell, by process, mapped file and symbol",
      "sonde report board.sonde --sysroot rootfs/",
      {
          file_argument(arguments->path),
          pid_option("Only this process or thread", options.pid),
          {"--counter", "NAME", "Only this counter", [&options](const std::string& name) { options.counter = name; }},
          flag_option("--folded", "Print one line a stack, for flame graph tools", options.stacks),
          flag_option("--json", "Print one JSON object", arguments->json),
      },
      [arguments] { run_report(*arguments); }};
  return with_options(std::move(command), symbol_options(options.symbols));
}

}  // namespace sonde
