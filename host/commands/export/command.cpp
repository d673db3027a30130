#include "common/options/command.hpp"

#include <strings.h>

#include <cstdio>
#include <deque>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/commands/export/export_destination.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/shared_options.hpp"
#include "host/formats/export/export.hpp"
#include "host/formats/perf_data/reader.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

struct ExportFormat {
  enum class Files : bool { one, several };

  const char* name;
  ExportResult (*write)(const ExportJob&);
  Files files;
};

const std::vector<ExportFormat>& export_formats() {
  static const std::vector<ExportFormat> formats{
      {"perfetto", export_perfetto, ExportFormat::Files::several},
      {"trace.dat", export_trace_dat, ExportFormat::Files::one},
      {"perf.data", export_perf_data, ExportFormat::Files::one},
      {"pprof", export_pprof, ExportFormat::Files::one},
      {"sqlite", export_sqlite, ExportFormat::Files::one},
      {"kallsyms", export_kallsyms, ExportFormat::Files::one},
  };
  return formats;
}

std::string export_format_names() {
  std::vector<std::string> names;
  for (const auto& format : export_formats()) names.emplace_back(format.name);
  return join(names, ", ");
}

const ExportFormat& export_format_named(const std::string& name) {
  for (const auto& format : export_formats()) {
    if (::strcasecmp(name.c_str(), format.name) == 0) return format;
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
