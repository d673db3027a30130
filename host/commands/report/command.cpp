#include "common/options/command.hpp"

#include <charconv>
#include <cmath>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/base/output_file.hpp"
#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/removal_on_signal.hpp"
#include "host/commands/report/huge_heap.hpp"
#include "host/commands/report/output.hpp"
#include "host/commands/report/profiler.hpp"
#include "host/commands/sample_filter.hpp"
#include "host/commands/shared_options.hpp"
#include "host/formats/perf_data/reader.hpp"
#include "host/output/short_name.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

struct ReportArguments {
  std::string path;
  std::optional<std::string> before_path;
  ProfileOptions options;
  ReportView view;
  bool folded = false;
  bool json = false;
  std::optional<std::string> html_path;
  std::optional<std::uint64_t> timeline_limit;

  // The options point into this.
  std::vector<Option> declare();
  // After they are set. Throws UsageError for flags that do not go together.
  void settle();
  bool is_text() const { return !folded && !json && !html_path; }
};

constexpr std::uint64_t usual_timeline_limit = 3'000'000;
constexpr std::uint64_t highest_timeline_limit = 10'000'000;

std::int64_t parse_share(const std::string& text) {
  double percent = -1;
  const auto* end = std::from_chars(text.data(), text.data() + text.size(), percent).ptr;
  if (end != text.data() + text.size() || std::isnan(percent) || percent < 0 || percent > 100) {
    throw UsageError{"--min-percent cannot be '" + text + "'", "give a number from 0 to 100, such as 0.1"};
  }
  return std::llround(percent * (whole_share / 100.0));
}

std::vector<Option> ReportArguments::declare() {
  SampleFilter& filter = options.filter;
  std::vector<Option> list{
      file_argument(path),
      flag_option("--callers", "Show a tree of what called each function", view.callers),
      flag_option("--callees", "Show a tree of what each function called", view.callees),
      flag_option("--lines", "Show the samples by source line", view.lines),
      optional_text("--diff", "BEFORE", "Show what changed since this other recording", before_path),
      flag_option("--folded", "Print one line a stack, for flame graph tools", folded),
      flag_option("--json", "Print one JSON object", json),
      optional_text("--html", "OUT", "Write a timeline and a flame graph as one web page that needs no network",
                    html_path),
      count_option<std::uint64_t>("--timeline-limit",
                                  "The most events and samples in that timeline (3000000); 0 leaves it out",
                                  timeline_limit, 0, highest_timeline_limit),
      flag_option("--all", "Show every row and every warning, and not one screen", view.all),
      count_option<std::size_t>("--rows", "Show this many rows of each table, and not one screen", view.rows, 1,
                                INT32_MAX),
      {"--min-percent", "PERCENT", "Show all rows and branches from this share up, and not one screen",
       [this](const std::string& text) { view.least_share = parse_share(text); }},
      flag_option("--threads", "Give each thread's name and process ID its own rows", view.by_thread),
      flag_option("--full-names", "Keep functions' parameters and templates, and files' paths, however long",
                  view.full_names),
      {"--no-inline", "", "Count inlined functions as part of their callers",
       [this](const std::string&) { options.stacks.inlined_frames = false; }},
      optional_text("--symbol", "NAME", "Only stacks through this function, and trees that start from it",
                    filter.symbol),
  };
  for (Option& option : filter_options(filter)) list.push_back(std::move(option));
  list.push_back(unwind_option(options.stacks.unwind));
  for (Option& option : symbol_options(options.stacks.symbols)) list.push_back(std::move(option));
  return list;
}

void ReportArguments::settle() {
  if (int{folded} + int{json} + int{html_path.has_value()} > 1) {
    throw UsageError{"--folded, --json and --html are different forms of output", "choose one"};
  }
  if ((view.callers || view.callees || view.lines) && (folded || html_path || before_path)) {
    throw UsageError{"--callers, --callees and --lines do not go with --folded, --html or --diff",
                     "run report once for each"};
  }
  if (view.least_share && (folded || html_path)) {
    throw UsageError{"--folded and --html always hold every stack", "leave out --min-percent"};
  }
  if (!is_text() && (view.rows || view.by_thread || view.full_names)) {
    throw UsageError{"--folded, --json and --html always hold every thread and whole names",
                     "leave out --rows, --threads and --full-names"};
  }
  if (view.rows && (view.callers || view.callees)) throw UsageError{"a tree has no --rows", "give --min-percent"};
  if (view.by_thread && (!view.has_overview() || before_path)) {
    throw UsageError{"--threads does not go with --callers, --callees, --lines or --diff",
                     "choose threads with --comm"};
  }
  const bool has_timeline = html_path && !before_path;
  if (timeline_limit && !has_timeline) {
    throw UsageError{"only --html without --diff has a timeline", "leave out --timeline-limit"};
  }

  std::vector paths{path};
  if (before_path) paths.push_back(*before_path);
  refuse_standard_input_twice(paths);
  if (html_path) refuse_overwriting(paths, "--html", *html_path);
  settle_filter(options.filter, json);
  if (has_timeline) options.timeline_limit = timeline_limit.value_or(usual_timeline_limit);
  options.stacks.symbols.lines = view.lines;
  options.ends_program = !before_path && !html_path;  // Those still need much memory.
  const SampleFilter& filter = options.filter;
  view.symbol = filter.symbol;
  view.width = screen_width();
  // Whoever names a thread or a function wants it, idle or not.
  const bool names_thread = filter.pid || (filter.comm && filter.comm->find_first_of("*?") == std::string::npos);
  options.sets_idle_apart = is_text() && !names_thread && !filter.symbol;
}

std::string why_report_is_empty(const Report& report, const SampleFilter& filter) {
  if (filter.symbol && !report.profile.functions.empty()) {
    std::vector<std::string> labels;
    for (const Function& function : report.profile.functions) labels.push_back(short_name(function.label));
    return "no stack passes through '" + *filter.symbol + "'; " +
           did_you_mean(near_names(*filter.symbol, labels), "leave out --symbol to see the functions");
  }
  return why_no_samples(report.profile.recording, report.device, filter);
}

Report read_report(const std::string& path, const ProfileOptions& options, bool may_guess) {
  Reading reading{path};
  Input& input = reading.input();
  if (may_guess) guess_build_ids(input);
  Report report{path, build_profile(input, options), input.device(), input.status(), ranked_input_warnings(input)};
  reading.end_progress();
  // A timeline of events is a whole result, where no samples were asked for.
  const Summary& recording = report.profile.recording;
  const bool shows_only_events =
      report.profile.timeline && recording.events != 0 && recording.samples == 0 && report.device.counters.empty();
  if (report.profile.counters.empty() && !shows_only_events) {
    report.warnings.insert(report.warnings.begin(),
                           {why_report_is_empty(report, options.filter), RankedWarning::affects_all});
  }
  return report;
}

// Nothing is printed before the end, so a file can be read again.
Report read_report(const std::string& path, const ProfileOptions& options) {
  std::error_code ignored;
  try {
    return read_report(path, options, path != "-" && std::filesystem::is_regular_file(path, ignored));
  } catch (const WrongBuildIdGuess&) {
    return read_report(path, options, false);
  }
}

// The samples of two counters do not add up, and the format has no room for a unit.
std::vector<RankedWarning> folding_warnings(const Profile& profile, const CounterProfile& folded, bool in_events) {
  std::vector<RankedWarning> warnings;
  if (profile.counters.size() > 1) {
    const CounterProfile& other = profile.counters[&folded == profile.counters.data() ? 1 : 0];
    warnings.push_back({"these are the stacks of " + folded.name +
                            " alone; choose another counter with --counter, such as " + other.name,
                        RankedWarning::affects_all});
  }
  if (folded.timed) warnings.push_back({"the counts are microseconds off the CPU", RankedWarning::affects_all});
  if (in_events) warnings.push_back({"the counts are events, and not samples", RankedWarning::affects_all});
  if (const auto waits = folded.waits_into_losses + folded.waits_at_end; waits > 0) {
    warnings.push_back({"waits whose end was not recorded count only as far as is known: " + std::to_string(waits),
                        std::max(share_of(waits, folded.weight.samples), RankedWarning::affects_little)});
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

// Whole, and beside the worst three. JSON has no other place for them, and that options were of no use must not take a
// line from a packed recording's report.
bool tells_symbol_warnings_apart(const ReportArguments& arguments, const Report& report) {
  return arguments.json || report.status.packed;
}

// What one recording lacks, as far as the form shows these counters and does not say so itself.
void add_report_warnings(const ReportArguments& arguments, const Report& report,
                         std::span<const CounterProfile> counters, const std::string& opening,
                         std::vector<RankedWarning>& warnings) {
  const bool is_empty = report.profile.counters.empty();
  const bool tells_caveats = !is_empty && (arguments.json || (arguments.is_text() && arguments.view.all));
  std::vector<RankedWarning> own;
  if (!tells_caveats && !arguments.view.all) {
    own = ranked_caveats(report, counters);
  } else {
    if (!tells_caveats) {
      for (auto& caveat : report_caveats(report.profile)) own.push_back({std::move(caveat)});
    }
    own.insert(own.end(), report.warnings.begin(), report.warnings.end());
  }
  // These are about this machine's files, and so stay out of the result.
  if (!tells_symbol_warnings_apart(arguments, report)) {
    for (auto& warning : ranked_symbol_warnings(report.profile, counters)) own.push_back(std::move(warning));
  }
  for (const RankedWarning& warning : own) warnings.push_back({opening + warning.text, warning.harm});
}

// Returns those to print, and takes their lines from the screen.
std::vector<std::string> choose_warnings(std::vector<RankedWarning> warnings, ReportView& view) {
  if (view.all) return texts_of(warnings);
  auto worst = worst_warnings(std::move(warnings), view.width);
  view.height -= lines_of_warnings(worst, view.width);
  return worst;
}

// Returns the warnings.
std::vector<std::string> write_report(const ReportArguments& arguments, const Report& report, ReportOutput& out) {
  const Profile& profile = report.profile;
  ReportView view = arguments.view;
  std::span<const CounterProfile> counters = arguments.is_text() ? view.shown(profile.counters) : profile.counters;
  std::vector<RankedWarning> warnings;
  if (arguments.folded && !counters.empty()) {
    counters = counters.first(1);
    warnings = folding_warnings(profile, counters[0], counters[0].by_period);
  }
  if (profile.timeline && profile.timeline->limit_hit) {
    warnings.push_back({timeline_limit_sentence(*profile.timeline->limit_hit, profile.timeline->time.last_ns),
                        RankedWarning::affects_all});
  }
  add_report_warnings(arguments, report, counters, "", warnings);
  auto chosen = choose_warnings(std::move(warnings), view);

  if (arguments.html_path) {
    out.write_page(report_page(report));
  } else if (arguments.json) {
    write_report_json(report, view, out.text);
  } else if (!arguments.folded) {
    write_report_text(profile, view, out.text);
  } else if (!counters.empty()) {
    write_folded(profile, counters[0], out.text);
  }
  return chosen;
}

std::vector<std::string> write_diff(const ReportArguments& arguments, Report& before, Report& after,
                                    ReportOutput& out) {
  for (const Report* report : {&before, &after}) {
    if (report->profile.counters.empty()) {
      throw SetupError{"cannot compare " + report->path, report->warnings.front().text};
    }
  }
  if (auto joined = join_unpaired_addresses(before.profile, after.profile))
    after.warnings.push_back(std::move(*joined));
  // The second reading knows what a sysroot gave to either side, and one that served only it is not useless.
  if (!after.status.packed) {
    std::erase_if(before.profile.symbol_warnings, [&](const std::string& warning) {
      const auto& later = after.profile.symbol_warnings;
      return warning.starts_with("--sysroot ") && warning.find(" holds no ") != std::string::npos &&
             std::ranges::find(later, warning) == later.end();
    });
  }
  const Comparison comparison{before, after, diff_profiles(before.profile, after.profile)};
  if (comparison.counters.empty()) {
    throw SetupError{before.path + " and " + after.path + " have no counter in common",
                     "record both with the same flags"};
  }
  ReportView view = arguments.view;
  const CounterDiff& first = comparison.counters.front();
  std::vector<RankedWarning> warnings;
  if (arguments.folded) warnings = folding_warnings(after.profile, *first.after, folds_events(first));
  add_report_warnings(arguments, before, before.profile.counters, "before: ", warnings);
  add_report_warnings(arguments, after, after.profile.counters, "after: ", warnings);
  auto chosen = choose_warnings(std::move(warnings), view);

  if (arguments.folded) {
    write_diff_folded(comparison, out.text);
  } else if (arguments.html_path) {
    out.write_page(diff_page(comparison));
  } else if (arguments.json) {
    write_diff_json(comparison, out.text);
  } else {
    write_diff_text(comparison, view, out.text);
  }
  return chosen;
}

void run_report(ReportArguments& arguments) {
  arguments.settle();
  prefer_huge_heap();
  ReportOutput out{arguments};
  std::vector<Report> reports;
  if (arguments.before_path) reports.push_back(read_report(*arguments.before_path, arguments.options));
  reports.push_back(read_report(arguments.path, arguments.options));

  const auto warnings = reports.size() == 1 ? write_report(arguments, reports[0], out)
                                            : write_diff(arguments, reports[0], reports[1], out);
  out.text.flush();
  print_warnings(warnings);
  for (const Report& report : reports) {
    const char* side = &report == reports.data() ? "before: " : "after: ";
    if (tells_symbol_warnings_apart(arguments, report)) {
      print_warnings(report.profile.symbol_warnings, reports.size() == 1 ? "" : side);
    }
  }
}

}  // namespace

Command report_command() {
  const auto arguments = std::make_shared<ReportArguments>();
  return {"report", "Show where the samples fell: one screen, call trees, flame graphs and a timeline",
          "sonde report board.sonde --sysroot rootfs/ --html flame.html", arguments->declare(),
          [arguments] { run_report(*arguments); }};
}

}  // namespace sonde
