#include "host/commands/reading.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/wire/frame.hpp"
#include "host/commands/progress.hpp"
#include "host/formats/packed/reader.hpp"
#include "host/formats/perf_data/reader.hpp"
#include "host/formats/sonde/reader.hpp"
#include "host/formats/trace_dat/reader.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

// The same bytes, with every read counted on a progress line.
class ProgressSource final : public ByteSource {
 public:
  ProgressSource(std::unique_ptr<ByteSource> source, std::shared_ptr<ProgressLine> line)
      : source_{std::move(source)}, line_{std::move(line)} {}

  // Bytes are summed because the offset says little: a trace.dat is read at one place for each CPU.
  std::size_t read_some(std::uint64_t offset, std::span<std::uint8_t> into) override {
    const auto count = source_->read_some(offset, into);
    done_bytes_ += count;
    line_->update(done_bytes_, size());
    return count;
  }
  std::optional<std::uint64_t> size() const override { return source_->size(); }
  std::string name() const override { return source_->name(); }

 private:
  std::unique_ptr<ByteSource> source_;
  std::shared_ptr<ProgressLine> line_;
  std::uint64_t done_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Input> open_input(std::unique_ptr<ByteSource> source) {
  std::array<std::uint8_t, 20> buffer{};
  const auto start = as_text(ByteView{buffer}.first(source->read(0, buffer)));
  if (is_packed_recording(as_bytes(start))) return open_packed_recording(std::move(source));
  if (wire::has_magic(as_bytes(start)) || wire::has_first_frame(as_bytes(start)))
    return open_recording(std::move(source));
  if (start.starts_with(tracing_data_magic)) return open_trace_dat(std::move(source));
  if (has_perf_data_magic(start)) return open_perf_data(std::move(source));
  for (const std::string_view magic : {"\x28\xb5\x2f\xfd", "\x1f\x8b", "\xfd\x37zXZ"}) {  // zstd, gzip and xz.
    if (start.starts_with(magic))
      throw SetupError{source->name() + " is compressed", "unpack it, or pipe it in as '-'"};
  }
  throw SetupError{source->name() + (start.empty() ? " is empty" : " is no recording that sonde knows"),
                   "name a file made by sonde, trace-cmd, perf or simpleperf"};
}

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
    source = std::make_unique<ProgressSource>(std::move(source), progress_);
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
