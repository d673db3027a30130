#include "host/commands/report/report_arguments.hpp"

#include <charconv>
#include <cmath>

#include "common/base/error.hpp"
#include "common/options/values.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/sample_filter.hpp"
#include "host/commands/shared_options.hpp"

namespace sonde {
namespace {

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

}  // namespace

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
      {"--timeline-limit", "N", "The most events and samples in that timeline (3000000); 0 leaves it out",
       [this](const std::string& text) {
         timeline_limit = parse_count("--timeline-limit", text, 0, highest_timeline_limit);
       }},
      {"--min-percent", "PERCENT", "Leave out smaller rows and branches (0.5, but no self rows)",
       [this](const std::string& text) { view.least_share = parse_share(text); }},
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
  options.stacks.lines = view.lines;
  view.symbol = options.filter.symbol;
}

}  // namespace sonde
