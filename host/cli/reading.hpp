#pragma once

#include <memory>

#include "common/options/command.hpp"
#include "host/input/input.hpp"
#include "host/output/writer.hpp"
#include "host/unwind/unwinder.hpp"

// What the commands that read a recording share.
namespace sonde {

Option file_argument(std::string& path);
Option optional_text(std::string names, std::string value_name, std::string help, std::optional<std::string>& target);
Option pid_option(std::string help, std::optional<std::int32_t>& pid);
Option sysroot_option(std::vector<std::string>& sysroots);
// --sysroot and --vmlinux.
std::vector<Option> symbol_options(SymbolOptions& options);
Option unwind_option(UnwindOptions& options);
Option line_size_option(std::optional<std::uint32_t>& bytes);
// The command, with more options after its own.
Command with_options(Command command, const std::vector<Option>& more);

// False if results go to a terminal, or to a pipe that may end in one, where a progress line would run into them.
bool results_go_to_a_file();

class ProgressLine;

// A command's input and output. While the input is read, a terminal on standard error shows how far.
class Reading {
 public:
  enum class Progress : bool { hidden, shown };
  explicit Reading(const std::string& path, Progress progress = Progress::shown);

  Input& input() { return *input_; }
  Writer& out() { return out_; }

  // For long work that follows the reading.
  void show_progress(const std::string& text);
  // Clears the progress line, before results are printed.
  void end_progress();
  // Flushes the results, then prints the command's warnings and those about the recording.
  void finish(const std::vector<std::string>& warnings = {});

 private:
  std::unique_ptr<Input> input_;
  std::shared_ptr<ProgressLine> progress_;
  Writer out_ = Writer::standard_output();
};

}  // namespace sonde
