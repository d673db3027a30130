#include "daemon/sources/ftrace_source.hpp"

#include <fcntl.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

// Writes a buffer's controls, saving first those that are not ours.
class Controls {
 public:
  Controls(const TraceBuffer& buffer, SavedSettings& saved) : buffer_{buffer}, saved_{saved} {}

  const TraceFolder& claim(const std::string& file) const {
    if (buffer_.top_level) saved_.save(file);
    return buffer_.folder;
  }
  void set(const std::string& file, std::string_view value) const { claim(file).write(file, value); }
  bool set_if_offered(const std::string& file, std::string_view value) const {
    return claim(file).try_write(file, value);
  }

 private:
  const TraceBuffer& buffer_;
  SavedSettings& saved_;
};

std::string id_lines(const std::vector<std::int32_t>& ids) {
  std::string lines;
  for (const auto id : ids) lines.append(std::to_string(id)).append("\n");
  return lines;
}

void size_rings(const Controls& controls, const TraceBuffer& buffer, std::size_t ring_size) {
  // Rings of unequal sizes read as "X", and must be put back one by one.
  if (buffer.folder.read("buffer_size_kb").starts_with('X')) {
    for (const auto& cpu : list_folder(buffer.folder.path("per_cpu")))
      controls.claim("per_cpu/" + cpu + "/buffer_size_kb");
  }
  controls.set("buffer_size_kb", std::to_string(std::max<std::size_t>(ring_size / 1024, 1)));
}

void set_up_rings(const Controls& controls, const TraceBuffer& buffer, const FtraceSettings& settings) {
  controls.claim("tracing_on");  // Saved first, so put back last.
  if (buffer.top_level) {
    controls.set("current_tracer", "nop");
    controls.set("set_event", "");
  }
  // An instance copies the top level's options, so all that we rely on are set. Overwriting marks the place of each
  // loss.
  controls.set("options/overwrite", "1");
  controls.set_if_offered("options/stacktrace", settings.event_stacks ? "1" : "0");
  controls.set_if_offered("options/userstacktrace", "0");
  controls.set_if_offered("buffer_percent", "25");
  size_rings(controls, buffer, settings.ring_size);
  controls.set("trace_clock", "mono");  // Also empties the rings and zeroes their counters.
}

// `kind` is "event" or "ftrace" (the function tracers). Each has its own lists of threads.
void choose_threads(const Controls& controls, const std::string& kind, const std::vector<std::int32_t>& pids,
                    const Notify& notify) {
  // Our own reads and writes would cause events without end. In a pid namespace, our IDs would name other threads.
  if (!controls.set_if_offered("set_" + kind + "_notrace_pid", in_pid_namespace() ? "" : id_lines(own_threads()))) {
    notify("this kernel cannot leave sonded's own threads out of the trace (Linux 5.7 can)");
  }
  controls.set_if_offered(kind == "event" ? "options/event-fork" : "options/function-fork", pids.empty() ? "0" : "1");
  const auto list = "set_" + kind + "_pid";
  if (pids.empty()) {
    controls.set_if_offered(list, "");
    return;
  }
  // The kernel adds the children of listed threads, so a second look catches those born during the first.
  controls.set(list, id_lines(pids) + id_lines(family_threads(pids)));
  controls.claim(list).try_append(list, id_lines(family_threads(pids)));
}

void choose_functions(const Controls& controls, const std::vector<std::string>& globs) {
  const std::string list = "set_ftrace_filter";
  controls.set_if_offered(list, "");
  controls.set_if_offered("set_ftrace_notrace", "");
  for (const auto& glob : globs) {
    // A colon would make it a command, such as "f:dump".
    if (glob.find(':') != std::string::npos || !controls.claim(list).try_append(list, glob + '\n')) {
      throw SetupError{"no kernel function that can be traced matches '" + glob + "'",
                       "see available_filter_functions in the device's tracefs"};
    }
  }
}

}  // namespace

FtraceSource::FtraceSource(const FtracePlan& plan, const FtraceSettings& settings, SavedSettings& saved,
                           const Notify& notify)
    : buffers_{plan.buffers} {
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    const TraceBuffer& buffer = buffers_[index];
    const Controls controls{buffer, saved};
    // The top level stays on if it can: while it is off, programs that write markers get errors.
    if (!buffer.tracer.empty()) controls.set("tracing_on", "0");
    set_up_rings(controls, buffer, settings);
    if (buffer.top_level) {
      for (const auto& event : plan.events) {
        if (event.top_level())
          controls.set_if_offered(event.name == "print" ? "options/markers" : "options/trace_printk", "1");
      }
    } else {
      choose_threads(controls, "event", settings.pids, notify);
      enable_events(buffer.folder, plan.events, notify);
    }
    if (!buffer.tracer.empty()) {
      choose_threads(controls, "ftrace", settings.pids, notify);
      choose_functions(controls, settings.functions);
      controls.set("current_tracer", buffer.tracer);
    }
    // If we are killed, closing free_buffer stops the buffer and frees its memory. Markers alone cost the device
    // nothing, and programs should go on writing them.
    if (!buffer.markers_only() && controls.set_if_offered("options/disable_on_free", "1")) {
      dead_mans_switches_.push_back(File::try_open(buffer.folder.path("free_buffer"), O_WRONLY));
    }
    for (const auto& name : list_folder(buffer.folder.path("per_cpu"))) {
      const auto cpu = parse_number<std::uint32_t>(name.substr(std::string_view{"cpu"}.size())).value();
      rings_.emplace_back(TraceFolder{buffer.folder.path("per_cpu/" + name)},
                          wire::Stream{LossSource::events, static_cast<std::uint16_t>(index), cpu}, settings.layout);
    }
  }
}

void FtraceSource::switch_on() {
  for (const auto& buffer : buffers_) buffer.folder.write("tracing_on", "1");
}

void FtraceSource::add_waits(std::vector<int>& descriptors) const {
  for (const auto& ring : rings_) descriptors.push_back(ring.descriptor());
}

void FtraceSource::drain(Sink& sink, std::uint64_t until_ns) {
  for (auto& ring : rings_) ring.drain(sink, until_ns);
}

// A buffer of markers stays on, so that their writers get no errors. The last drain ends by the clock.
void FtraceSource::switch_off() {
  for (const auto& buffer : buffers_) {
    if (!buffer.markers_only()) buffer.folder.try_write("tracing_on", "0");
  }
}

void FtraceSource::settle(Sink& sink) {
  for (auto& ring : rings_) ring.settle(sink);
}

}  // namespace sonde
