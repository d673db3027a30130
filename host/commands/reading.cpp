#include "host/commands/reading.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/base/error.hpp"
#include "host/commands/open_input.hpp"
#include "host/commands/progress.hpp"
#include "host/output/warnings.hpp"

namespace sonde {

void refuse_standard_input_twice(const std::vector<std::string>& paths) {
  if (std::ranges::count(paths, "-") > 1) throw UsageError{"standard input holds only one recording", "name a file"};
}

void refuse_overwriting(const std::vector<std::string>& paths, const std::string& option, const std::string& output) {
  const auto is_output = [&](const std::string& path) {
    std::error_code absent;
    return std::filesystem::equivalent(path == "-" ? "/dev/stdin" : path, output == "-" ? "/dev/stdout" : output,
                                       absent);
  };
  if (std::ranges::any_of(paths, is_output)) {
    throw UsageError{option + " " + output + " would overwrite the recording", "name another file"};
  }
}

bool results_go_to_a_file() {
  struct stat status {};
  return ::fstat(STDOUT_FILENO, &status) == 0 && !S_ISFIFO(status.st_mode) && ::isatty(STDOUT_FILENO) == 0;
}

Reading::Reading(const std::string& path, Progress progress) {
  auto source = open_source(path);
  if (progress == Progress::shown) {
    progress_ = std::make_shared<ProgressLine>();
    source = with_progress(std::move(source), progress_);
  }
  input_ = open_input(std::move(source));
}

void Reading::show_progress(const std::string& text) {
  if (progress_) progress_->show(text);
}

void Reading::end_progress() {
  if (progress_) progress_->clear();
}

void Reading::finish(const std::vector<std::string>& warnings) {
  end_progress();
  out_.flush();
  print_warnings(warnings);
  print_warnings(input_warnings(*input_));
}

}  // namespace sonde
