#include "daemon/session/request_limits.hpp"

#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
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
  check_counters(request.counters, wire::CounterChoice::most_sampled);
  check_processes(request.pids);
}

void check_request(const wire::CountRequest& request) {
  check_counters(request.counters, wire::CounterChoice::most_counted);
  check_processes(request.pids);
}

}  // namespace sonde
