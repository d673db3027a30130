#include "common/options/presets.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

// Only what every kernel has is required, and so also reaches a daemon that knows no optional events.
void require_events(wire::Request& request, std::string_view list) {
  while (!list.empty()) {
    const auto pattern = take_until(list, ',');
    const auto is_same = [&](const wire::EventChoice& event) { return event.pattern == pattern; };
    if (std::ranges::none_of(request.events, is_same)) request.events.push_back({std::string{pattern}, ""});
  }
}

void wish_for_events(wire::Request& request, std::string_view list) {
  auto& wishes = request.optional_events;
  while (!list.empty()) {
    const auto patterns = take_until(list, ',');
    if (std::ranges::find(wishes, patterns) == wishes.end()) wishes.emplace_back(patterns);
  }
}

void add_interrupts(wire::Request& request) {
  require_events(request, "irq:irq_handler_e*,irq:softirq_e*");
  // The interrupts that bypass the generic handler, on ARM, x86 and PowerPC.
  wish_for_events(request, "ipi:ipi_e* irq_vectors:*_entry irq_vectors:*_exit powerpc:timer_interrupt_e*");
}

}  // namespace

void add_scheduler_events(wire::Request& request) {
  require_events(request, "sched:sched_switch,sched:sched_wakeup,sched:sched_wakeup_new");
  wish_for_events(request, "sched:sched_waking");
}

void add_preset(std::string_view name, wire::Request& request) {
  if (name == "profile") {
    request.stacks = true;
    return;
  }
  if (name == "sched") {
    request.stacks = true;
    require_events(request, "sched:sched_migrate_task");
    wish_for_events(request, "power:cpu_idle,power:cpu_frequency");
  } else if (name == "io") {
    wish_for_events(request,
                    "block:block_rq_insert,block:block_rq_issue,block:block_rq_complete,writeback:writeback_start,"
                    "writeback:writeback_written,mmc:mmc_request_*,net:net_dev_xmit,net:netif_receive_skb");
  } else if (name == "power") {
    wish_for_events(request,
                    "power:cpu_idle,power:cpu_frequency*,power:suspend_resume,power:wakeup_source_*,clk:clk_enable,"
                    "clk:clk_disable,clk:clk_set_rate,regulator:regulator_enable,regulator:regulator_disable,"
                    "rpm:rpm_suspend,rpm:rpm_resume,thermal:thermal_temperature");
  } else {
    throw UsageError{"--preset cannot be '" + std::string{name} + "'", "give sched, profile, io or power"};
  }
  add_scheduler_events(request);
  add_interrupts(request);
}

}  // namespace sonde
