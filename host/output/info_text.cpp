#include <ctime>

#include <fmt/chrono.h>

#include "common/base/text.hpp"
#include "host/output/clock_text.hpp"
#include "host/output/info.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

std::string machine_text(const Device& device) {
  std::vector<std::string> parts;
  if (!device.arch.empty()) parts.push_back(device.arch);
  if (device.word_size) parts.push_back(fmt::format("{}-bit", 8 * static_cast<int>(*device.word_size)));
  parts.emplace_back(device.byte_order == std::endian::big ? "big-endian" : "little-endian");
  if (device.cpus) parts.push_back(count_text(*device.cpus, "CPUs"));
  if (device.page_size) parts.push_back(fmt::format("{}-byte pages", *device.page_size));
  return join(parts, ", ");
}

std::string date_text(std::uint64_t time_ns, std::int64_t wall_offset_ns) {
  const auto unix_ns = static_cast<std::int64_t>(time_ns + static_cast<std::uint64_t>(wall_offset_ns));
  return fmt::format("{:%F %T} UTC by the device's clock",
                     fmt::gmtime(static_cast<std::time_t>(unix_ns / 1'000'000'000)));
}

}  // namespace

void write_info_text(const Input& input, const Summary& summary, Writer& out) {
  const auto line = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) out.write(fmt::format("{:<10}{}\n", label, printable(value)));
  };
  const Device& device = input.device();
  line("format", input.format_name());
  line("recorder", device.recorder);
  line("hostname", device.hostname);
  line("kernel", device.kernel_release);
  line("machine", machine_text(device));
  line("clock", device.clock);
  if (const auto facts = host_clock_facts(input.clock_log())) line("offset", host_clock_text(*facts));
  if (summary.first_time_ns && summary.last_time_ns) {
    line("time",
         fmt::format("{} to {} ({} s)", seconds_text(*summary.first_time_ns), seconds_text(*summary.last_time_ns),
                     seconds_text(*summary.last_time_ns - *summary.first_time_ns)));
    if (device.wall_offset_ns) line("started", date_text(*summary.first_time_ns, *device.wall_offset_ns));
  }
  if (const auto& snapshot = input.status().snapshot) {
    line("snapshot", fmt::format("at {}, for {}", seconds_text(snapshot->cause_ns), snapshot->cause));
    line("window", fmt::format("{} to {}", seconds_text(snapshot->from_ns), seconds_text(snapshot->until_ns)));
    if (snapshot->skipped_before != 0 || snapshot->skipped_during != 0) {
      line("triggers", fmt::format("{} more while it was taken; {} without a snapshot since the one before",
                                   snapshot->skipped_during, snapshot->skipped_before));
    }
  }
  line("events", std::to_string(summary.events));
  line("samples", std::to_string(summary.samples));
  for (const auto& [counter, samples] : samples_of_all_counters(summary, device)) {
    line("", fmt::format("{} of {}", samples, counter_name(device, counter)));
  }
  if (summary.has_whole_stacks(device)) line("stacks", "whole copies, which may hold secrets");
  const auto lost = summary.losses.figures().texts();
  line("lost", lost.empty() ? "0" : join(lost, ", "));
  for (const auto& phrase : loss_phrases(summary.losses)) line("", phrase);
  const ReadStatus& status = input.status();
  line("complete", status.complete ? "yes" : status.cut_reason.empty() ? "no" : "no: " + status.cut_reason);
}

}  // namespace sonde
