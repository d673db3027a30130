#include "host/cli/report_arguments.hpp"

#include <charconv>
#include <cmath>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/options/values.hpp"
#include "host/cli/reading.hpp"

namespace sonde {
namespace {

Option optional_text(std::string names, std::string value_name, std::string help, std::optional<std::string>& target) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target](const std::string& text) { target = text; }};
}

Option seconds_option(const std::string& name, std::string help, std::uint64_t& time_ns) {
  return {name, "SECONDS", std::move(help),
          [name, &time_ns](const std::string& text) { time_ns = parse_seconds_as_ns(name, text); }};
}

std::int64_t parse_share(const std::string& text) {
  double percent = -1;
  const auto* end = std::from_chars(text.data(), text.data() + text.size(), percent).ptr;
  if (end != text.data() + text.size() || std::isnan(percent) || percent < 0 || percent > 100) {
    throw UsageError{"--min-percent cannot be '" + text + "'", "give a number from 0 to 100, such as 0.1"};
  }
  return std::llround(percent * (whole_share / 100.0));
}

// As in replay's text, where a printed time chooses all that round to it.
void widen_to_microseconds(SampleFilter& filter) {
  if (filter.from_ns % 1000 == 0 && filter.from_ns > 0) filter.from_ns -= 500;
  if (filter.to_ns % 1000 == 0) filter.to_ns += 499;
}

void refuse_overwriting(const std::string& input, const std::string& output) {
  std::error_code absent;
  if (output != "-" && std::filesystem::equivalent(input == "-" ? "/dev/stdin" : input, output, absent)) {
    throw UsageError{"--html " + output + " would overwrite the recording", "name another file"};
  }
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
      optional_text("--html", "OUT", "Write a flame graph as one web page that needs no network", html_path),
      {"--min-percent", "PERCENT", "Leave out smaller rows and branches (0.5, but no self rows)",
       [this](const std::string& text) { view.least_share = parse_share(text); }},
      {"--no-inline", "", "Count inlined functions as part of their callers",
       [this](const std::string&) { options.stacks.inlined_frames = false; }},
      optional_text("--symbol", "NAME", "Only stacks through this function, and trees that start from it",
                    filter.symbol),
      pid_option("Only this process or thread", filter.pid),
      optional_text("--comm", "NAME", "Only threads of this name", filter.comm),
      optional_text("--counter", "NAME", "Only this counter", filter.counter),
      {"--cpu", "N", "Only this CPU",
       [&filter](const std::string& text) {
         filter.cpu = static_cast<std::uint32_t>(parse_count("--cpu", text, 0, INT32_MAX));
       }},
      seconds_option("--from", "Only from this time on, as replay prints times", filter.from_ns),
      seconds_option("--to", "Only up to this time", filter.to_ns),
      unwind_option(options.stacks.unwind),
  };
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
  if (options.filter.from_ns > options.filter.to_ns) throw UsageError{"--from is later than --to", "swap them"};
  if (path == "-" && before_path == "-") throw UsageError{"standard input holds only one recording", "name a file"};
  if (html_path) refuse_overwriting(path, *html_path);
  if (html_path && before_path) refuse_overwriting(*before_path, *html_path);

  if (!json) widen_to_microseconds(options.filter);
  options.stacks.lines = view.lines;
  view.symbol = options.filter.symbol;
}

}  // namespace sonde
