#include "host/remote/clock_probe.hpp"

#include <ctime>

#include "common/base/file.hpp"
#include "common/base/ids.hpp"
#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/clocks.hpp"

namespace sonde {
namespace {

constexpr int trips_of_a_new_link = 4;
constexpr std::uint64_t least_trip_spacing_ns = 250'000'000;

std::int64_t host_time_ns(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return std::int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

// All processes share it, nobody can set it, and it runs on while the host is suspended.
std::uint64_t host_boot_time_ns() { return static_cast<std::uint64_t>(host_time_ns(CLOCK_BOOTTIME)); }

// A time namespace shifts the clock, which makes it another one.
std::string name_host_clock() {
  auto name = boot_id();
  if (name.empty()) return new_uuid();
  const auto offsets = read_file("/proc/self/timens_offsets").value_or("");
  for (std::string_view lines = offsets; !lines.empty();) {
    auto line = take_until(lines, '\n');
    if (take_word(line) != "boottime" || line.find_first_not_of(" 0") == std::string_view::npos) continue;
    while (!trim(line).empty()) name.append("/").append(take_word(line));
  }
  return name;
}

}  // namespace

void ClockProbe::begin() {
  burst_left_ = trips_of_a_new_link - 1;
  ask();
}

// Under --max-size the spacing doubles with each sixteenth of the room that is used, so that it lasts.
void ClockProbe::ask_if_due() {
  const auto used = writer_.round_trip_bytes();
  if (!may_ask_ || used >= room_) return;
  const auto doublings = used / (room_ / 16 + 1);
  if (host_boot_time_ns() - asked_ns_ >= least_trip_spacing_ns << doublings) ask();
}

void ClockProbe::ask_last() {
  if (may_ask_) ask();
}

void ClockProbe::ask() {
  may_ask_ = false;
  asked_ns_ = host_boot_time_ns();
  send_(wire::encode(wire::AskTime{++number_}));
}

void ClockProbe::take(const wire::Frame& frame) {
  const auto answer = wire::decode<wire::TimeAnswer>(frame);
  if (answer && !may_ask_ && number_ != 0 && answer->number == number_) {
    const auto returned_ns = host_boot_time_ns();
    const auto wall_ns = host_time_ns(CLOCK_REALTIME);
    static const std::string host_clock = name_host_clock();
    if (unstored_.size() == trips_of_a_new_link) unstored_.erase(unstored_.begin());
    unstored_.push_back(wire::encode(
        wire::RoundTrip{host_clock, asked_ns_, answer->heard_ns, answer->answered_ns, returned_ns, wall_ns}));
    room_ = answer->room;
    writer_.set_spare_room(room_);
    may_ask_ = true;
    if (burst_left_ > 0) {
      --burst_left_;
      ask();
    }
  }
  if (writer_.started() && !writer_.end()) store();
}

void ClockProbe::store() {
  for (const auto& frame : unstored_) {
    if (writer_.round_trip_bytes() + frame.wire_size() <= room_) writer_.write(frame);
  }
  unstored_.clear();
}

}  // namespace sonde
