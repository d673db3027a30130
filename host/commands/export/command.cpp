#include "common/options/command.hpp"

#include <fcntl.h>

#include <array>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <optional>

#include "common/base/error.hpp"
#include "common/base/ids.hpp"
#include "common/base/output_file.hpp"
#include "common/base/text.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/removal_on_signal.hpp"
#include "host/commands/shared_options.hpp"
#include "host/formats/export/export.hpp"
#include "host/formats/export/file.hpp"
#include "host/formats/perf_data/reader.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

// The file that an export writes to. The formats seek in it, so what is bound for a pipe goes through a temporary one.
class ExportDestination {
 public:
  explicit ExportDestination(const std::string& path) : output_{path} {
    if (!output_.is_plain_file()) {
      std::error_code absent;
      const auto folder = std::filesystem::temp_directory_path(absent);
      if (absent) throw SetupError{"there is no folder for temporary files", "set TMPDIR to one"};
      temporary_.emplace(folder / ("sonde-" + new_uuid()));
    }
    removal_.emplace(this->path());
  }

  const std::string& path() const { return (temporary_ ? *temporary_ : output_).current_path(); }

  void commit() {
    if (temporary_) copy_to_output();
    output_.commit();
    if (!temporary_) removal_.reset();
  }

 private:
  void copy_to_output() {
    const auto file = File::open(path(), O_RDONLY);
    for (Bytes piece(1 << 16);;) {
      const auto size = file.read_some(piece);
      if (const int error = errno; !size) throw system_failure("read " + path(), error);
      if (*size == 0) return;
      output_.write(ByteView{piece}.first(*size));
    }
  }

  std::optional<RemovalOnSignal> removal_;  // It outlasts the files.
  OutputFile output_;
  std::optional<OutputFile> temporary_;
};

ExportResult export_kallsyms(const ExportJob& job) {
  Input& input = job.sources.front().input;
  input.need_only({.only_counts = true});
  while (input.next() != nullptr) continue;
  if (input.kernel_symbols().empty()) {
    throw SetupError{job.sources.front().name + " holds no kernel symbols",
                     "copy /proc/kallsyms from the device, as root and before it restarts"};
  }
  const auto listing = input.kernel_symbols().listing();
  ExportFile out{job.path};
  out.write(as_bytes(listing));
  out.flush();
  ExportResult result{count_text(static_cast<std::uint64_t>(std::ranges::count(listing, '\n')), "kernel symbols"), {}};
  if (!input.kernel_symbols().modules().rivals().empty()) {
    result.warnings.push_back("some modules had the same address in turn, and this file knows no time: it says '" +
                              std::string{KernelSymbols::reused_name} + "' there; 'sonde report' has their names");
  }
  return result;
}

struct ExportFormat {
  enum class Files : bool { one, several };

  const char* name;
  ExportResult (*write)(const ExportJob&);
  Files files;
};

constexpr auto export_formats = std::to_array<ExportFormat>({
    {"perfetto", export_perfetto, ExportFormat::Files::several},
    {"trace.dat", export_trace_dat, ExportFormat::Files::one},
    {"perf.data", export_perf_data, ExportFormat::Files::one},
    {"pprof", export_pprof, ExportFormat::Files::one},
    {"sqlite", export_sqlite, ExportFormat::Files::one},
    {"kallsyms", export_kallsyms, ExportFormat::Files::one},
});

std::string export_format_names() {
  std::vector<std::string> names;
  names.reserve(export_formats.size());
  for (const auto& format : export_formats) names.emplace_back(format.name);
  return join(names, ", ");
}

const ExportFormat& export_format_named(const std::string& name) {
  for (const auto& format : export_formats) {
    if (same_name(name, format.name)) return format;
  }
  throw UsageError{"--to knows no format '" + name + "'", "give one of " + export_format_names()};
}

struct ExportArguments {
  std::vector<std::string> paths;
  std::string format;
  std::string output;
  StackOptions stacks;
  bool keep_stack_copies = false;
};

void check_export_files(const ExportArguments& arguments, const ExportFormat& format) {
  if (arguments.paths.size() > 1 && format.files == ExportFormat::Files::one) {
    throw UsageError{std::string{format.name} + " holds one recording", "export each to a file of its own"};
  }
  refuse_standard_input_twice(arguments.paths);
  refuse_overwriting(arguments.paths, "-o", arguments.output);
}

void run_export(const ExportArguments& arguments) {
  const ExportFormat& format = export_format_named(arguments.format);
  if (arguments.keep_stack_copies && format.write != export_perf_data) {
    throw UsageError{"only perf.data can hold stack copies", "leave out --stack-copies"};
  }
  check_export_files(arguments, format);
  ExportDestination destination{arguments.output};
  std::deque<Reading> readings;
  ExportJob job{
      {}, destination.path(), arguments.stacks, [&](const std::string& text) { readings.front().show_progress(text); }};
  job.keep_stack_copies = arguments.keep_stack_copies;
  for (const auto& path : arguments.paths) job.sources.push_back({path, readings.emplace_back(path).input()});

  const ExportResult result = format.write(job);
  destination.commit();
  for (Reading& reading : readings) reading.end_progress();
  std::fprintf(stderr, "sonde: wrote %s to %s\n", printable(result.written).c_str(),
               arguments.output == "-" ? "standard output" : printable(arguments.output).c_str());
  print_warnings(result.warnings);
  for (const auto& source : job.sources) {
    auto warnings = input_warnings(source.input);
    if (has_branch_stacks(source.input))
      warnings.emplace_back("the branch stacks are left out: sonde does not decode them");
    print_warnings(warnings, job.sources.size() > 1 ? source.name + ": " : "");
  }
}

}  // namespace

Command export_command() {
  const auto arguments = std::make_shared<ExportArguments>();
  const auto add_path = [arguments](const std::string& path) { arguments->paths.push_back(path); };
  const Command command{
      "export",
      "Write a recording in another program's format",
      "sonde export board.sonde --to trace.dat -o trace.dat",
      {{"file", "FILE", "The recording to read; - is standard input", add_path, Option::Count::required},
       {"more", "FILE", "Recordings of other devices, for a format that takes several", add_path,
        Option::Count::repeated},
       text_option("--to", "FORMAT", "One of " + export_format_names(), arguments->format, Option::Count::required),
       text_option("-o,--output", "OUT", "The file to write; - is standard output", arguments->output,
                   Option::Count::required),
       flag_option("--stack-copies", "In perf.data, keep registers and stack copies instead of unwinding them",
                   arguments->keep_stack_copies),
       unwind_option(arguments->stacks.unwind)},
      [arguments] { run_export(*arguments); }};
  return with_options(command, symbol_options(arguments->stacks.symbols));
}

}  // namespace sonde
