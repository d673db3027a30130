#include "host/output/clock_text.hpp"
#include "host/output/info.hpp"
#include "host/output/json_value.hpp"

namespace sonde {

void write_info_json(const Input& input, const Summary& summary, Writer& out) {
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
  const auto [full, with_unknowns, by_name] = summary.formats;
  info["formats"] = {{"full", full}, {"with_unknowns", with_unknowns}, {"by_name", by_name}};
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
