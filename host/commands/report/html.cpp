#include <algorithm>
#include <tuple>

#include "common/base/text.hpp"
#include "host/commands/report/output.hpp"
#include "host/output/json_value.hpp"
#include "host/output/short_name.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/viewer/page_template.hpp"
#include "host/viewer/page_timeline.hpp"

namespace sonde {
namespace {

Json printable_list(const std::vector<std::string>& texts) {
  return json_list(texts, [](const std::string& text) { return printable(text); });
}

std::string_view page_kind(const Function& function) {
  if (function.kind == Function::Kind::cut) return "cut";
  if (function.kind == Function::Kind::kernel) return function.reason ? "unknown_kernel" : "kernel";
  return function.reason ? "unknown" : "user";
}

std::vector<Weighed<ThreadStack>> stacks_by_frames(const Profile& profile, const CounterProfile& counter) {
  auto stacks = counter.stacks;
  std::ranges::sort(stacks, {},
                    [&](const auto& stack) { return std::tie(profile.paths[stack.what.path], stack.what.threads); });
  return stacks;
}

// For each stack: its threads, its amount, how many frames it shares with the one before, how many follow, and those.
Json packed_stacks(const Profile& profile, const std::vector<Weighed<ThreadStack>>& stacks) {
  Json packed = Json::array();
  std::span<const NamedFrame> previous;
  for (const auto& [stack, weight] : stacks) {
    const std::span<const NamedFrame> path = profile.paths[stack.path];
    const auto shared = static_cast<std::size_t>(std::ranges::mismatch(path, previous).in1 - path.begin());
    for (const auto number : std::array<std::uint64_t, 4>{stack.threads, weight.amount, shared, path.size() - shared}) {
      packed.push_back(number);
    }
    for (const NamedFrame& frame : path.subspan(shared)) packed.push_back(frame.function * 2 + (frame.inlined ? 1 : 0));
    previous = path;
  }
  return packed;
}

// `stacks` are the counter's, in the page's order.
Json packed_moments(const TimelineWindow& window, const CounterProfile& counter,
                    const std::vector<Weighed<ThreadStack>>& stacks) {
  std::map<ThreadStack, std::uint64_t> numbers;
  for (const auto& stack : stacks) numbers.emplace(stack.what, numbers.size());
  return page_moments(window, counter.moments.size(), [&](std::size_t index) {
    auto [stack, time] = counter.moments[index];
    time.period = counter.by_period ? time.period / counter.unit : 1;
    return std::pair{numbers.at(stack), time};
  });
}

Json page_counter(const Profile& profile, const CounterProfile& counter) {
  Weight with_unknown;
  const auto is_unknown = [&](const NamedFrame& frame) { return profile.functions[frame.function].reason.has_value(); };
  for (const auto& [stack, weight] : counter.stacks) {
    if (std::ranges::any_of(profile.paths[stack.path], is_unknown)) with_unknown += weight;
  }
  Json data{{"name", printable(counter.name)},   {"heading", printable(counter_heading(counter))},
            {"notes", counter_notes(counter)},   {"timed", counter.timed},
            {"samples", counter.weight.samples}, {"amount", counter.weight.amount},
            {"by_period", counter.by_period},    {"unit", counter.unit}};
  for (const auto& [key, weight] :
       {std::pair{"reach_entry", counter.reach_entry}, {"cut", counter.cut}, {"with_unknown", with_unknown}}) {
    data[key] = {{"samples", weight.samples}, {"amount", weight.amount}};
  }
  const auto stacks = stacks_by_frames(profile, counter);
  data["stacks"] = packed_stacks(profile, stacks);
  if (profile.timeline) data["moments"] = packed_moments(*profile.timeline, counter, stacks);
  return data;
}

std::vector<std::string> device_phrases(const Device& device) {
  std::vector<std::string> phrases{device.hostname, device.arch, device.cpus ? count_text(*device.cpus, "CPUs") : "",
                                   device.kernel_release.empty() ? "" : "Linux " + device.kernel_release,
                                   device.recorder.empty() ? "" : "recorded by " + device.recorder};
  std::erase(phrases, "");
  std::erase(phrases, "(none)");  // The kernel's host name until one is set.
  return phrases;
}

Json page_notes(const Report& report) {
  std::vector<ShortfallList> lists{{"Losses", "", {}}, {"Warnings", "", {}}};
  for (const auto& sentence : loss_sentences(report.profile.recording.losses)) lists[0].entries.push_back({sentence});
  for (const auto& warning : report.warnings) lists[1].entries.push_back({warning.text});
  for (auto& list : shortfall_lists(report.profile.shortfalls)) lists.push_back(std::move(list));
  Json notes = Json::array();
  for (const ShortfallList& list : lists) {
    if (list.entries.empty()) continue;
    notes.push_back({{"heading", list.heading}, {"entries", json_list(list.entries, printable_list)}});
  }
  return notes;
}

Json page_recording(const Report& report) {
  const Profile& profile = report.profile;
  const Summary& recording = profile.recording;
  Json data{{"name", printable(report.path.substr(report.path.rfind('/') + 1))},
            {"device", printable_list(device_phrases(report.device))},
            {"duration_ns", recording.last_time_ns.value_or(0) - recording.first_time_ns.value_or(0)},
            {"complete", report.status.complete},
            {"notes", page_notes(report)},
            {"functions", Json::array()},
            {"threads", Json::array()},
            {"counters", Json::array()}};
  add_losses(data, recording.losses);
  data["events"] = recording.events;
  if (profile.timeline) data["timeline"] = page_timeline(*profile.timeline);
  for (const Function& function : profile.functions) {
    data["functions"].push_back(
        {printable(function.label), page_kind(function), printable(function.file.value_or(""))});
    if (const auto name = short_name(function.label); name != function.label) {
      data["functions"].back().push_back(printable(name));
    }
  }
  for (std::uint32_t i = 0; i < profile.threads.size(); ++i) {
    data["threads"].push_back(Json::array({printable(profile.comm_of(i)), or_null(profile.threads[i].pid)}));
  }
  return data;
}

std::string page_with(const Json& recordings) {
  const std::string_view page = page_template();
  constexpr std::string_view slot = "@PAGE_DATA@";
  const auto slot_at = page.find(slot);
  std::string text{page.substr(0, slot_at)};
  // Only "<" can end a script element or change how it is read, and in JSON it can only be inside a string.
  for (const char c : json_text(recordings)) c == '<' ? text.append("\\u003c") : text.append(1, c);
  return text.append(page.substr(slot_at + slot.size()));
}

}  // namespace

std::string report_page(const Report& report) {
  Json recordings = Json::array();
  recordings.push_back(page_recording(report));
  for (const auto& counter : report.profile.counters)
    recordings[0]["counters"].push_back(page_counter(report.profile, counter));
  return page_with(recordings);
}

std::string diff_page(const Comparison& comparison) {
  Json recordings = Json::array({page_recording(comparison.before), page_recording(comparison.after)});
  for (const CounterDiff& diff : comparison.counters) {
    recordings[0]["counters"].push_back(page_counter(comparison.before.profile, *diff.before));
    recordings[1]["counters"].push_back(page_counter(comparison.after.profile, *diff.after));
  }
  return page_with(recordings);
}

}  // namespace sonde
