#pragma once

#include <memory>

#include "host/formats/byte_source.hpp"
#include "host/formats/input.hpp"
#include "host/output/writer.hpp"

// What the commands that read a recording share.
namespace sonde {

// Tells the kind of input by its first bytes. Throws if it is none that we read.
std::unique_ptr<Input> open_input(std::unique_ptr<ByteSource> source);

// Both throw UsageError. In `paths`, "-" is standard input; as `output`, which `option` gave, it is standard output.
void refuse_standard_input_twice(const std::vector<std::string>& paths);
void refuse_overwriting(const std::vector<std::string>& paths, const std::string& option, const std::string& output);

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
