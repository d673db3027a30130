#include "common/options/command.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/commands/c2c/finder.hpp"
#include "host/commands/c2c/output.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/shared_options.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

struct C2cArguments {
  std::string path;
  StackOptions stacks;
  ContentionOptions options;
  ContentionOrder order;
  bool json = false;
};

TargetAddress parse_line_address(const std::string& text) {
  auto digits = trim(text);
  if (digits.starts_with("0x") || digits.starts_with("0X")) digits.remove_prefix(2);
  if (const auto address = parse_number<std::uint64_t>(digits, 16)) return TargetAddress{*address};
  throw UsageError{"--line cannot be '" + text + "'", "give an address in hex, such as 0x7f0d27ff61c0"};
}

ContentionOrder parse_contention_order(const std::string& text) {
  auto wanted = lower_case(trim(text));
  std::ranges::replace(wanted, '-', '_');
  std::vector<std::string> names;
  for (const auto& [name, order] : contention_orders()) {
    if (name == wanted) return order;
    names.emplace_back(name);
  }
  throw UsageError{"--sort knows no column '" + text + "'", "give one of " + join(names, ", ")};
}

void run_c2c(const C2cArguments& arguments) {
  constexpr std::size_t detailed_lines = 10;
  const auto& address = arguments.options.address;
  Reading reading{arguments.path};
  Pass pass{reading.input(), arguments.stacks};
  ContentionFinder finder{pass, arguments.options};
  pass.run();
  Contention contention = finder.finish();
  reading.end_progress();
  if (contention.memory_samples() == 0 || (address && contention.lines.empty())) {
    reading.finish(contention_caveats(contention));  // A cut or a loss may be the cause.
    require_memory_samples(contention, reading.input());
    throw SetupError{"no memory sample lies in the cache line of " + hex_text(value_of(*address)),
                     "leave out --line to see the contended lines"};
  }

  sort_contention(contention, arguments.order);
  std::vector<std::string> warnings;
  if (arguments.json) {
    write_c2c_json(contention, reading.out());
    warnings = contention_caveats(contention);
    if (!contention.can_show_contention()) warnings.push_back(contention_finding(contention));
  } else {
    write_c2c_text(contention, address ? SIZE_MAX : detailed_lines, reading.out());
  }
  add_warnings(warnings, contention.warnings);
  reading.finish(warnings);
}

}  // namespace

Command c2c_command() {
  const auto arguments = std::make_shared<C2cArguments>();
  return with_options(
      {"c2c",
       "Show the cache lines that cores take from each other, and whether the sharing is false",
       "sonde c2c perf.data --line 0x7f0d27ff61c0 --sysroot rootfs/",
       {file_argument(arguments->path),
        {"--line", "ADDRESS", "Only the cache line that holds this address, contended or not",
         [arguments](const std::string& text) { arguments->options.address = parse_line_address(text); }},
        {"--sort", "COLUMN", "Order the tables by the column with this heading (share)",
         [arguments](const std::string& text) { arguments->order = parse_contention_order(text); }},
        line_size_option(arguments->options.line_size),
        flag_option("--json", "Print one JSON object", arguments->json)},
       [arguments] { run_c2c(*arguments); }},
      symbol_options(arguments->stacks.symbols));
}

}  // namespace sonde
