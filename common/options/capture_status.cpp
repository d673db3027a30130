#include "common/options/capture_status.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "common/base/text.hpp"
#include "common/options/values.hpp"
#include "common/wire/archive.hpp"

namespace sonde {
namespace {

std::string announcement(const wire::Description& device) {
  auto text = "recording " + device.hostname + " (" + device.arch + ", Linux " + device.kernel_release + ")";
  for (const auto& counter : device.counters) {
    if (counter.is_off_cpu()) {
      text += ", sampling threads as they leave a CPU";
      continue;
    }
    text += ", sampling " + counter.name;
    if (counter.frequency_hz == 0) continue;
    text += " at " + std::to_string(counter.frequency_hz) + " Hz";
    if (device.lacks_cycle_counter) text += " (it has no cycle counter that can sample)";
  }
  if (device.stack_size != 0) text += ", copying " + size_text(device.stack_size) + " of stack";
  if (device.stack_size != 0 && !device.masks_stacks) text += " whole, with any secrets in it";
  return text;
}

}  // namespace

std::string totals_text(const wire::RecordingWriter& writer) {
  const auto lost = writer.losses().texts();
  return std::to_string(writer.totals().events) + " events, " + std::to_string(writer.totals().samples) + " samples, " +
         (lost.empty() ? "0" : join(lost, " lost, ")) + " lost, " + size_text(writer.size());
}

CaptureStatus::CaptureStatus(std::string program, bool with_status_line)
    : program_{std::move(program)}, with_status_line_{with_status_line && ::isatty(STDERR_FILENO) != 0} {}

void CaptureStatus::update(const wire::Frame& frame, const wire::RecordingWriter& writer) {
  if (const auto notice = wire::decode<wire::Notice>(frame)) say(notice->text);
  if (writer.started() && writer.description() && !started_) {
    say(announcement(*writer.description()));
    started_ = last_shown_ = Clock::now();
    last_count_ = writer.totals().events + writer.totals().samples;
  }
  if (with_status_line_ && started_) show_rate(writer);
}

void CaptureStatus::show_rate(const wire::RecordingWriter& writer) {
  using namespace std::chrono_literals;
  const auto now = Clock::now();
  if (now - last_shown_ < 500ms) return;
  const auto count = writer.totals().events + writer.totals().samples;
  const auto elapsed_ms = static_cast<std::uint64_t>((now - std::exchange(last_shown_, now)) / 1ms);
  const auto rate = (count - std::exchange(last_count_, count)) * 1000 / elapsed_ms;
  const auto line =
      std::to_string((now - *started_) / 1s) + " s, " + std::to_string(rate) + "/s: " + totals_text(writer);
  put_status_line(line);
}

bool CaptureStatus::is_due() const {
  return with_status_line_ && Clock::now() - last_shown_ >= std::chrono::milliseconds{200};
}

void CaptureStatus::show(const std::string& line) {
  if (!is_due()) return;
  last_shown_ = Clock::now();
  put_status_line(line);
}

// A line that wrapped could not be replaced.
void CaptureStatus::put_status_line(std::string line) {
  winsize terminal{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col > 4 && line.size() >= terminal.ws_col) {
    line.resize(terminal.ws_col - 4U);
    line += "...";
  }
  std::fprintf(stderr, "\r%s\033[K", line.c_str());
  status_line_shown_ = true;
}

void CaptureStatus::erase_status_line() {
  if (std::exchange(status_line_shown_, false)) std::fputs("\r\033[K", stderr);
}

void CaptureStatus::say(const std::string& text) {
  erase_status_line();
  std::fprintf(stderr, "%s: %s\n", program_.c_str(), printable(text).c_str());
}

void CaptureStatus::finish(const wire::RecordingWriter& writer) {
  started_.reset();
  say(totals_text(writer) + " in " + writer.path() + (writer.end() ? " (" + writer.end()->reason + ")" : ""));
  if (writer.totals().lost != 0 || !writer.totals().lost_exact) say("'sonde info' shows what was lost, and why");
}

std::string CaptureStatus::abandon(const wire::RecordingWriter& writer) {
  erase_status_line();
  return writer.started() ? ". What was recorded until then is in " + writer.path() : "";
}

}  // namespace sonde
