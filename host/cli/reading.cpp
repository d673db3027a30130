#include "host/cli/reading.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/options/values.hpp"
#include "host/analysis/line_size.hpp"
#include "host/cli/progress.hpp"
#include "host/input/open_input.hpp"
#include "host/output/warnings.hpp"

namespace sonde {

Option file_argument(std::string& path) {
  return text_option("file", "FILE", "The recording to read; - is standard input", path, Option::Count::required);
}

Option optional_text(std::string names, std::string value_name, std::string help, std::optional<std::string>& target) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target](const std::string& text) { target = text; }};
}

Option pid_option(std::string help, std::optional<std::int32_t>& pid) {
  return {"--pid", "N", std::move(help), [&pid](const std::string& text) {
            pid = static_cast<std::int32_t>(parse_count("--pid", text, 0, INT32_MAX));
          }};
}

Option sysroot_option(std::vector<std::string>& sysroots) {
  return {"--sysroot", "DIR", "A copy of the device's files, for the names of functions (repeatable)",
          [&sysroots](const std::string& folder) { sysroots.push_back(folder); }, Option::Count::repeated};
}

std::vector<Option> symbol_options(SymbolOptions& options) {
  return {sysroot_option(options.sysroots),
          {"--vmlinux", "FILE", "The device's kernel as it was linked, for the names and lines of kernel code",
           [&options](const std::string& path) { options.vmlinux = path; }}};
}

Option unwind_option(UnwindOptions& options) {
  return {"--unwind", "METHODS", "Unwind only by these, of cfi,exidx,code", [&options](std::string_view list) {
            options.cfi = options.exidx = options.code = false;
            do {
              const auto method = trim(take_until(list, ','));
              if (method == "cfi") {
                options.cfi = true;
              } else if (method == "exidx") {
                options.exidx = true;
              } else if (method == "code") {
                options.code = true;
              } else {
                throw UsageError{"--unwind knows no method '" + std::string{method} + "'",
                                 "give one or more of cfi, exidx and code, with commas between them"};
              }
            } while (!list.empty());
          }};
}

Option line_size_option(std::optional<std::uint32_t>& bytes) {
  return {"--line-size", "BYTES", "The size of a cache line, in place of what the recording tells",
          [&bytes](const std::string& text) {
            const auto size = parse_count("--line-size", text, smallest_cache_line, largest_cache_line);
            if (!std::has_single_bit(size)) {
              throw UsageError{"--line-size cannot be " + text, "give a power of two, such as 64"};
            }
            bytes = static_cast<std::uint32_t>(size);
          }};
}

Command with_options(Command command, const std::vector<Option>& more) {
  command.options.insert(command.options.end(), more.begin(), more.end());
  return command;
}

bool results_go_to_a_file() {
  struct stat status {};
  return ::fstat(STDOUT_FILENO, &status) == 0 && !S_ISFIFO(status.st_mode) && ::isatty(STDOUT_FILENO) == 0;
}

Reading::Reading(const std::string& path, Progress progress) {
  auto source = open_source(path);
  if (progress == Progress::shown && ::isatty(STDERR_FILENO) != 0) {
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
