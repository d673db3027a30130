#pragma once

#include <cstdint>
#include <protozero/pbf_writer.hpp>

#include "common/base/text.hpp"
#include "host/formats/export/file.hpp"

// Perfetto's file: its messages, and the packets that hold them.
namespace sonde::perfetto {

// The field numbers of protos/perfetto/trace, by message. tests/devices/perfetto_excerpt.proto has their types.
using Tag = std::uint32_t;

namespace trace {
constexpr Tag packet = 1;
}
namespace packet {
constexpr Tag ftrace_events = 1, process_tree = 2, timestamp = 8, sequence_id = 10, track_event = 11,
              interned_data = 12, sequence_flags = 13, defaults = 59, track_descriptor = 60, perf_sample = 66;
constexpr std::uint32_t state_cleared = 1, needs_state = 2;
}  // namespace packet

namespace bundle {
constexpr Tag cpu = 1, event = 2, lost_events = 3;
}
namespace ftrace_event {
constexpr Tag timestamp = 1, pid = 2, print = 3, sched_switch = 4, cpu_frequency = 11, cpu_idle = 13, sched_wakeup = 17,
              sched_waking = 20, softirq_entry = 24, softirq_exit = 25, irq_handler_entry = 36, irq_handler_exit = 37,
              sched_process_free = 240, generic = 327;
}
namespace sched_switch {
constexpr Tag prev_comm = 1, prev_pid = 2, prev_prio = 3, prev_state = 4, next_comm = 5, next_pid = 6, next_prio = 7;
}
namespace print {
constexpr Tag buf = 2;
}
namespace generic {
constexpr Tag event_name = 1, field = 2;
}
namespace generic_field {
constexpr Tag name = 1, str_value = 3, int_value = 4, uint_value = 5;
}

namespace process_tree {
constexpr Tag processes = 1, threads = 2;
}
namespace tree_process {
constexpr Tag pid = 1, ppid = 2, cmdline = 3;
}
namespace tree_thread {
constexpr Tag tid = 1, name = 2, tgid = 3;
}

namespace track_descriptor {
constexpr Tag uuid = 1, name = 2, thread = 4;
}
namespace thread_descriptor {
constexpr Tag pid = 1, tid = 2;
}
namespace track_event {
constexpr Tag type = 9, track_uuid = 11, name = 23;
enum class Type : std::uint8_t { slice_begin = 1, slice_end = 2, instant = 3 };
}  // namespace track_event

namespace perf_sample {
constexpr Tag cpu = 1, pid = 2, tid = 3, callstack_iid = 4, cpu_mode = 5, timebase_count = 6, kernel_records_lost = 17;
}
namespace defaults {
constexpr Tag perf_sample_defaults = 12, timebase = 1, timebase_name = 10;  // Each inside the one before.
}
namespace interned {
constexpr Tag function_names = 5, frames = 6, callstacks = 7, mapping_paths = 17, mappings = 19;
constexpr Tag iid = 1;  // In each of those.
constexpr Tag str = 2, frame_function_name_id = 2, frame_mapping_id = 3, frame_rel_pc = 4, callstack_frame_ids = 2,
              mapping_path_string_ids = 7;
}  // namespace interned

using Message = protozero::pbf_writer;

// Protobuf's strings must be UTF-8, which a device's need not be.
inline void add_text(Message& message, Tag tag, std::string_view text) { message.add_string(tag, printable(text)); }

// A trace is its packets, one after another.
class PacketFile {
 public:
  // Of all packets that need no interned data.
  static constexpr std::uint32_t plain_sequence = 1;

  explicit PacketFile(ExportFile file) : file_{std::move(file)} {}

  // `fill` is given the packet.
  template <class Fill>
  void write(std::uint32_t sequence, const Fill& fill) {
    buffer_.clear();
    {
      Message whole{buffer_};
      Message message{whole, trace::packet};
      message.add_uint32(packet::sequence_id, sequence);
      fill(message);
    }
    file_.write(as_bytes(buffer_));
  }

  // A packet with a time, and one message under `tag`, which `fill` is given.
  template <class Fill>
  void write_at(std::uint64_t time_ns, Tag tag, const Fill& fill) {
    write(plain_sequence, [&](Message& message) {
      message.add_uint64(packet::timestamp, time_ns);
      Message body{message, tag};
      fill(body);
    });
  }

  ExportFile& file() { return file_; }

 private:
  ExportFile file_;
  std::string buffer_;
};

// What the devices of one trace share.
struct Trace {
  static constexpr std::uint32_t most_cpus = 1024;  // Perfetto refuses a whole trace that has more.

  PacketFile packets;
  bool has_several_devices = false;
  std::uint32_t cpus = 0;  // These count what has been given out.
  std::uint32_t sequences = PacketFile::plain_sequence;
  std::uint32_t tracks = 0;
};

}  // namespace sonde::perfetto
