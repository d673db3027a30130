#include "host/commands/info/info.hpp"

#include <array>
#include <ctime>
#include <set>

#include <fmt/chrono.h>

#include "common/base/text.hpp"
#include "host/output/clock_text.hpp"
#include "host/output/cut_down_text.hpp"
#include "host/output/json_value.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/pass.hpp"

namespace sonde {
namespace {

// Only samples tell of whole stacks, so they are needed until one has a copy, or no counter is left that makes any.
class StackCopySearch final : public Observer {
 public:
  explicit StackCopySearch(Pass& pass) : pass_{pass} { pass.attach(*this); }

  Need need() const override {
    const Device& device = pass_.device();
    return {.only_counts = device.masks_stacks || pass_.summary().has_stack_copies ||
                           without_copies_.size() >= device.counters.size()};
  }

  void on_sample(const Record&, const Sample& sample) override {
    if (!sample.user) without_copies_.insert(sample.counter);
    if (need().only_counts) pass_.ask_needs();
  }

 private:
  Pass& pass_;
  std::set<std::uint32_t> without_copies_;
};

// How many event formats print fully, with unknowns, and only as fields by name.
Json format_support_json(Input& input) {
  std::array<std::uint64_t, 3> counts{};
  if (EventCatalog* catalog = input.catalog()) {
    for (const auto* format : catalog->formats())
      ++counts.at(static_cast<std::size_t>(catalog->support_of(*format).level));
  }
  return {{"full", counts[0]}, {"with_unknowns", counts[1]}, {"by_name", counts[2]}};
}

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

Summary summarize(Input& input) {
  Pass pass{input};
  StackCopySearch search{pass};
  pass.run();
  return pass.summary();
}

void write_info_text(Input& input, const Summary& summary, Writer& out) {
  const auto line = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) out.write(fmt::format("{:<10}{}\n", label, printable(value)));
  };
  const Device& device = input.device();
  const auto& packed = input.status().packed;
  line("format",
       std::string{input.format_name()} + (packed ? ", packed: its stacks are named, and it has no stack copies" : ""));
  if (packed && packed->is_cut_down()) line("cut down", "to " + cut_down_text(*packed));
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

void write_info_json(Input& input, const Summary& summary, Writer& out) {
  const Device& device = input.device();
  const ReadStatus& status = input.status();
  Json info{{"format", input.format_name()},
            {"arch", text_or_null(device.arch)},
            {"word_size", device.word_size ? Json(static_cast<int>(*device.word_size)) : Json()},
            {"byte_order", device.byte_order == std::endian::big ? "big" : "little"},
            {"page_size", or_null(device.page_size)},
            {"cpus", or_null(device.cpus)},
            {"hostname", text_or_null(device.hostname)},
            {"kernel", text_or_null(device.kernel_release)},
            {"recorder", text_or_null(device.recorder)},
            {"clock", text_or_null(device.clock)},
            {"wall_offset_ns", or_null(device.wall_offset_ns)},
            {"first_time_ns", or_null(summary.first_time_ns)},
            {"last_time_ns", or_null(summary.last_time_ns)},
            {"events", summary.events},
            {"samples", summary.samples},
            {"counters", Json::array()}};
  for (const auto& [counter, samples] : samples_of_all_counters(summary, device)) {
    info["counters"].push_back({{"name", counter_name(device, counter)}, {"samples", samples}});
  }
  info["whole_stacks"] = summary.has_whole_stacks(device);
  add_losses(info, summary.losses);
  info["formats"] = format_support_json(input);
  info["complete"] = status.complete;
  info["cut_reason"] = text_or_null(status.cut_reason);
  info["kernel_addresses_hidden"] = input.kernel_symbols().hidden();
  if (const auto& snapshot = status.snapshot) {
    info["snapshot"] = {{"cause", snapshot->cause},
                        {"cause_ns", snapshot->cause_ns},
                        {"from_ns", snapshot->from_ns},
                        {"until_ns", snapshot->until_ns},
                        {"skipped_before", snapshot->skipped_before},
                        {"skipped_during", snapshot->skipped_during}};
  }
  info["packed"] = nullptr;
  if (const auto& packed = status.packed) {
    info["packed"] = {{"from_ns", or_null(packed->from_ns)}, {"to_ns", or_null(packed->to_ns)}, {"pids", packed->ids}};
  }
  info["host_clock"] = nullptr;
  if (const auto facts = host_clock_facts(input.clock_log())) {
    info["host_clock"] = {{"id", facts->clock},
                          {"offset_ns", facts->offset_ns},
                          {"bound_ns", facts->bound_ns},
                          {"round_trips", facts->round_trips},
                          {"steady", facts->steady}};
  }
  info["notices"] = status.notices;
  info["irregular"] = status.irregular;
  out.write(json_text(info, 2) + "\n");
}

}  // namespace sonde
