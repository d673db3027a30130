#include "host/decode/ftrace/stable_enums.hpp"

#include <array>

#include "common/base/text.hpp"

namespace sonde {
namespace {

// Names with consecutive values. A name whose value has ever changed, as DEV_PM_QOS_FLAGS has, must stay out.
struct EnumRun {
  std::string_view prefix;
  std::uint64_t first = 0;
  std::string_view names;
};

constexpr std::array<EnumRun, 12> stable_runs{{
    {"", 0, "false true"},
    {"", 0, "NULL"},
    // include/linux/printk.h
    {"DUMP_PREFIX_", 0, "NONE ADDRESS OFFSET"},
    // include/linux/hrtimer.h
    {"HRTIMER_MODE_", 0,
     "ABS REL ABS_PINNED REL_PINNED ABS_SOFT REL_SOFT ABS_PINNED_SOFT REL_PINNED_SOFT ABS_HARD REL_HARD "
     "ABS_PINNED_HARD REL_PINNED_HARD"},
    {"HRTIMER_MODE_", 2, "PINNED"},
    {"HRTIMER_MODE_", 4, "SOFT"},
    {"HRTIMER_MODE_", 8, "HARD"},
    // include/linux/interrupt.h
    {"", 0,
     "HI_SOFTIRQ TIMER_SOFTIRQ NET_TX_SOFTIRQ NET_RX_SOFTIRQ BLOCK_SOFTIRQ BLOCK_IOPOLL_SOFTIRQ TASKLET_SOFTIRQ "
     "SCHED_SOFTIRQ HRTIMER_SOFTIRQ RCU_SOFTIRQ"},
    // include/net/tcp_states.h
    {"TCP_", 1,
     "ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING "
     "NEW_SYN_RECV"},
    // include/linux/pm_qos.h
    {"PM_QOS_", 0, "ADD_REQ UPDATE_REQ REMOVE_REQ"},
    // include/linux/mmzone.h
    {"VMSCAN_THROTTLE_", 0, "WRITEBACK ISOLATED NOPROGRESS CONGESTED"},
    // include/scsi/scsi_cmnd.h
    {"SCSI_PROT_", 0, "NORMAL READ_INSERT WRITE_STRIP READ_STRIP WRITE_INSERT READ_PASS WRITE_PASS"},
}};

}  // namespace

std::optional<std::uint64_t> stable_enum_value(std::string_view name) {
  for (auto [prefix, value, names] : stable_runs) {
    if (!name.starts_with(prefix)) continue;
    for (; !names.empty(); ++value) {
      if (take_word(names) == name.substr(prefix.size())) return value;
    }
  }
  return std::nullopt;
}

}  // namespace sonde
