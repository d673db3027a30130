#include "common/options/command.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "common/base/output_file.hpp"
#include "common/base/text.hpp"
#include "host/commands/pack/packer.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/removal_on_signal.hpp"
#include "host/commands/shared_options.hpp"
#include "host/formats/perf_data/reader.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

struct PackArguments {
  std::string path;
  std::string output;
  PackOptions options;
};

// An empty recording may be packed, but nobody means to cut one down to nothing.
void refuse_empty_choice(const PackOptions& options, const Summary& recording, const PackResult& result) {
  const bool has_window = options.time.first_ns != 0 || options.time.last_ns != UINT64_MAX;
  if (result.kept.events + result.kept.samples + result.other_records != 0 || (!has_window && !options.pid)) return;
  std::string cause = "no event or sample";
  if (options.pid) cause += fmt::format(" of process or thread {}", *options.pid);
  cause += has_window ? " lies between --from and --to" : " is in the recording";
  if (!has_window || !recording.first_time_ns) throw SetupError{cause, "'sonde report' lists the processes"};
  throw SetupError{cause, fmt::format("the recording runs from {} to {} s", seconds_text(*recording.first_time_ns),
                                      seconds_text(recording.last_time_ns.value_or(0)))};
}

void print_packed(const std::string& output, std::uint64_t size, const PackResult& result) {
  auto text =
      fmt::format("sonde: packed {} and {} into {} ({:.1f} KiB), with no stack copies, registers or program files\n",
                  count_text(result.kept.events, "events"), count_text(result.kept.samples, "samples"),
                  output == "-" ? "standard output" : printable(output), static_cast<double>(size) / 1024);
  if (!result.private_text.empty()) text += "sonde: this private text remains in it:\n";
  for (const auto& phrase : result.private_text) text += "  " + printable(phrase) + "\n";
  std::fputs(text.c_str(), stderr);
}

void run_pack(PackArguments& arguments) {
  PackOptions& options = arguments.options;
  check_time_order(options.time.first_ns, options.time.last_ns);
  options.time = widened_to_printed(options.time);
  refuse_overwriting({arguments.path}, "-o", arguments.output);
  Reading reading{arguments.path};
  Pass pass{reading.input(), options.stacks};

  std::optional<RemovalOnSignal> removal;  // It outlasts the file.
  OutputFile file{arguments.output};
  if (file.is_plain_file()) removal.emplace(file.current_path());
  std::uint64_t size = 0;
  Packer packer{pass, options, [&](ByteView bytes) {
                  file.write(bytes);
                  size += bytes.size();
                }};
  pass.run();
  reading.show_progress("checking the names");
  PackResult result = packer.finish();
  if (has_branch_stacks(reading.input())) {
    result.warnings.emplace_back("the branch stacks are left out: sonde does not decode them");
  }
  reading.end_progress();
  refuse_empty_choice(options, pass.summary(), result);
  file.commit();
  removal.reset();
  print_packed(arguments.output, size, result);
  reading.finish(result.warnings);
}

}  // namespace

Command pack_command() {
  const auto arguments = std::make_shared<PackArguments>();
  PackOptions& options = arguments->options;
  const Command command{"pack",
                        "Write a recording that gives the same answers anywhere, with its stacks named",
                        "sonde pack board.sonde -o shared.sonde",
                        {file_argument(arguments->path),
                         text_option("-o,--output", "OUT", "The file to write; - is standard output", arguments->output,
                                     Option::Count::required),
                         pid_option("Only this process or thread", options.pid),
                         from_option([&options](std::uint64_t time_ns) { options.time.first_ns = time_ns; }),
                         to_option([&options](std::uint64_t time_ns) { options.time.last_ns = time_ns; })},
                        [arguments] { run_pack(*arguments); }};
  return with_options(command, symbol_options(options.stacks.symbols));
}

}  // namespace sonde
