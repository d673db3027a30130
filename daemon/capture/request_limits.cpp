#include "daemon/capture/request_limits.hpp"

#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/options/values.hpp"
#include "common/wire/clocks.hpp"
#include "common/wire/recording_writer.hpp"
#include "common/wire/stack_codec.hpp"

namespace sonde {
namespace {

void check_limit(const char* what, std::size_t count, std::size_t most) {
  if (count <= most) return;
  throw SetupError{"the request has " + std::to_string(count) + " " + what, "keep to " + std::to_string(most)};
}

void check_counters(const std::vector<wire::CounterChoice>& counters, std::size_t most) {
  check_limit("counters", counters.size(), most);
  for (const auto& counter : counters) check_limit("bytes in a counter's name", counter.name.size(), 1024);
}

void check_processes(const std::vector<std::int32_t>& pids) {
  check_limit("processes", pids.size(), 1024);
  for (const auto pid : pids) {
    if (pid == ::getpid()) throw SetupError{"process " + std::to_string(pid) + " is sonded itself", "name another"};
    if (!path_exists("/proc/" + std::to_string(pid))) {
      throw SetupError{"the device has no process " + std::to_string(pid), "look its pid up there with ps"};
    }
  }
}

}  // namespace

void check_request(const wire::Request& request) {
  check_limit("event patterns", request.events.size() + request.optional_events.size(), 4096);
  check_limit("bytes in its ID", request.recording_id.size(), 64);
  check_limit("kprobes", request.kprobes.size(), 256);
  check_limit("function patterns", request.functions.size(), 1024);
  check_limit("bytes in a stack copy", request.stack_size, wire::StackShape::largest_stack);
  for (const auto& event : request.events) {
    check_limit("bytes in an event's name", event.pattern.size(), 256);
    check_limit("bytes in a filter", event.filter.size(), 4000);
  }
  for (const auto& names : request.optional_events) check_limit("bytes in an event's name", names.size(), 256);
  for (const auto& spec : request.kprobes) check_limit("bytes in a kprobe", spec.size(), 2048);
  check_limit("cached parts", request.cached_parts.size(), wire::CachedPart::most);
  for (const auto& part : request.cached_parts) {
    check_limit("frames in a cached part", part.frames, wire::CachedPart::most_frames);
    check_limit("bytes in a cached part's note", part.note.size(), wire::CachedPart::longest_note);
  }
  check_counters(request.counters, wire::CounterChoice::most_sampled);
  check_processes(request.pids);
}

void check_request(const wire::CountRequest& request) {
  check_counters(request.counters, wire::CounterChoice::most_counted);
  check_processes(request.pids);
}

std::uint64_t room_within(std::uint64_t max_size, std::size_t streams) {
  if (max_size == 0) return UINT64_MAX;
  constexpr std::uint64_t closing_bytes_a_stream = 5 * 72;  // A loss for each cause.
  constexpr std::uint64_t least_room = 8 * 1024;
  const auto reserve = 512 + streams * closing_bytes_a_stream + wire::RecordingWriter::index_size_bound(max_size) +
                       wire::RoundTrip::room_within(max_size);
  if (max_size >= reserve + least_room) return max_size - reserve;
  throw SetupError{"no recording fits in " + size_text(max_size),
                   "give --max-size more than " + size_text(reserve + least_room)};
}

}  // namespace sonde
