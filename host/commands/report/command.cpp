#include "common/options/command.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/output_file.hpp"
#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/removal_on_signal.hpp"
#include "host/commands/report/report_arguments.hpp"
#include "host/commands/sample_filter.hpp"
#include "host/output/report_notes.hpp"
#include "host/output/warnings.hpp"
#include "host/pass/timeline/window.hpp"

namespace sonde {
namespace {

std::string why_report_is_empty(const Report& report, const SampleFilter& filter) {
  if (filter.symbol && !report.profile.functions.empty()) {
    std::vector<std::string> labels;
    for (const Function& function : report.profile.functions) labels.push_back(function.label);
    return "no stack passes through '" + *filter.symbol + "'; " +
           did_you_mean(near_names(*filter.symbol, labels), "leave out --symbol to see the functions");
  }
  return why_no_samples(report.profile.recording, report.device, filter);
}

Report read_report(const std::string& path, const ProfileOptions& options) {
  Reading reading{path};
  Input& input = reading.input();
  Report report{path, build_profile(input, options), input.device(), input.status(), input_warnings(input)};
  reading.end_progress();
  add_warnings(report.warnings, report.profile.symbol_warnings);
  // A timeline of events is a whole result, where no samples were asked for.
  const Summary& recording = report.profile.recording;
  const bool shows_only_events =
      report.profile.timeline && recording.events != 0 && recording.samples == 0 && report.device.counters.empty();
  if (report.profile.counters.empty() && !shows_only_events)
    report.warnings.insert(report.warnings.begin(), why_report_is_empty(report, options.filter));
  return report;
}

// The samples of two counters do not add up, and the format has no room for a unit.
std::vector<std::string> folding_warnings(const Profile& profile, const CounterProfile& folded, bool in_events) {
  std::vector<std::string> warnings;
  if (profile.counters.size() > 1) {
    const CounterProfile& other = profile.counters[&folded == profile.counters.data() ? 1 : 0];
    warnings.push_back("these are the stacks of " + folded.name +
                       " alone; choose another counter with --counter, such as " + other.name);
  }
  if (folded.timed) warnings.emplace_back("the counts are microseconds off the CPU");
  if (in_events) warnings.emplace_back("the counts are events, and not samples");
  if (folded.waits_into_losses + folded.waits_at_end > 0) {
    warnings.push_back("waits whose end was not recorded count only as far as is known: " +
                       std::to_string(folded.waits_into_losses + folded.waits_at_end));
  }
  return warnings;
}

// Made first, so that a page that cannot be written fails before the long reading.
struct ReportOutput {
  explicit ReportOutput(const ReportArguments& arguments) {
    if (arguments.html_path && arguments.html_path != "-") page.emplace(*arguments.html_path);
    if (page && page->is_plain_file()) removal.emplace(page->current_path());
  }

  void write_page(std::string_view html) {
    if (!page) return text.write(html);
    page->write(as_bytes(html));
    page->commit();
    removal.reset();
  }

  Writer text = Writer::standard_output();
  std::optional<RemovalOnSignal> removal;  // It outlasts the file.
  std::optional<OutputFile> page;
};

// Returns what the form has no room for.
std::vector<std::string> write_report(const ReportArguments& arguments, const Report& report, ReportOutput& out) {
  const Profile& profile = report.profile;
  if (arguments.html_path) {
    out.write_page(report_page(report));
    if (profile.timeline && profile.timeline->limit_hit)
      return {timeline_limit_sentence(*profile.timeline->limit_hit, profile.timeline->time.last_ns)};
  } else if (arguments.json) {
    write_report_json(report, arguments.view, out.text);
  } else if (!arguments.folded) {
    write_report_text(profile, arguments.view, out.text);
  } else if (!profile.counters.empty()) {
    write_folded(profile, profile.counters.front(), out.text);
    return folding_warnings(profile, profile.counters.front(), profile.counters.front().by_period);
  }
  return {};
}

std::vector<std::string> write_diff(const ReportArguments& arguments, const Report& before, const Report& after,
                                    ReportOutput& out) {
  for (const Report* report : {&before, &after}) {
    if (report->profile.counters.empty()) throw SetupError{"cannot compare " + report->path, report->warnings.front()};
  }
  const Comparison comparison{before, after, diff_profiles(before.profile, after.profile)};
  if (comparison.counters.empty()) {
    throw SetupError{before.path + " and " + after.path + " have no counter in common",
                     "record both with the same flags"};
  }
  if (arguments.folded) {
    write_diff_folded(comparison, out.text);
    const CounterDiff& folded = comparison.counters.front();
    return folding_warnings(after.profile, *folded.after, folds_events(folded));
  }
  if (arguments.html_path) {
    out.write_page(diff_page(comparison));
  } else if (arguments.json) {
    write_diff_json(comparison, out.text);
  } else {
    write_diff_text(comparison, arguments.view, out.text);
  }
  return {};
}

void run_report(ReportArguments& arguments) {
  arguments.settle();
  ReportOutput out{arguments};
  std::vector<Report> reports;
  if (arguments.before_path) reports.push_back(read_report(*arguments.before_path, arguments.options));
  reports.push_back(read_report(arguments.path, arguments.options));

  const auto form_warnings = reports.size() == 1 ? write_report(arguments, reports[0], out)
                                                 : write_diff(arguments, reports[0], reports[1], out);
  out.text.flush();
  print_warnings(form_warnings);
  for (const Report& report : reports) {
    std::vector<std::string> warnings;
    if (arguments.folded || arguments.html_path || report.profile.counters.empty())
      warnings = report_caveats(report.profile);
    add_warnings(warnings, report.warnings);
    print_warnings(warnings, reports.size() > 1 ? report.path + ": " : "");
  }
}

}  // namespace

Command report_command() {
  const auto arguments = std::make_shared<ReportArguments>();
  return {"report", "Show where the samples fell: tables, call trees, flame graphs and a timeline",
          "sonde report board.sonde --sysroot rootfs/ --html flame.html", arguments->declare(),
          [arguments] { run_report(*arguments); }};
}

}  // namespace sonde
