#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/wire/cached_parts.hpp"
#include "common/wire/compression.hpp"
#include "common/wire/counters.hpp"
#include "common/wire/snapshots.hpp"

// Messages that steer a recording. They travel on a link and are never stored.
namespace sonde::wire {

struct EventChoice {
  std::string pattern;
  std::string filter;

  void serialize(auto& archive, std::uint32_t) { archive(pattern, filter); }
};

// What to record. Zero and empty mean "none" or "the default".
struct Request {
  static constexpr auto type = FrameType::request;
  std::vector<EventChoice> events;
  std::vector<std::string> kprobes;
  std::string tracer;
  std::vector<std::string> functions;
  bool event_stacks = false;
  bool take_over = false;
  std::uint32_t sample_hz = 0;
  std::vector<std::int32_t> pids;
  std::uint64_t buffer_size = 0;
  std::uint64_t duration_ns = 0;
  std::uint64_t max_size = 0;
  Effort effort = Effort::automatic;
  bool stacks = false;  // With each sample of sample_hz.
  bool off_cpu = false;
  std::uint32_t stack_size = 0;
  bool fetch = false;                   // A Fetch will follow the End.
  std::string recording_id;             // The host chooses it, so that it can resume even if it has heard nothing.
  std::vector<CounterChoice> counters;  // To sample, in place of the default one.
  // Each is one or more patterns with spaces between them. If they match no event, that is only worth a notice.
  std::vector<std::string> optional_events;
  bool whole_stacks = false;  // Stack copies keep the words that unwinding cannot need, too.
  bool side_by_side = false;  // The host looks for its recording among all that a greeting lists.
  bool caches = false;        // The host understands PartPieces.
  std::vector<CachedPart> cached_parts;
  bool optional_stacks = false;   // If the kernel cannot copy stacks, that is only worth a notice.
  bool optional_samples = false;  // The same if it cannot sample at all. It needs the former.

  // The table of options: a capability's name, the class version that brought it, and its field. It gives both the
  // encoding and the daemon's capabilities, so an option cannot be sent without being announced. New rows go last.
  static constexpr void for_each_option(auto&& visit) {
    visit("event", 4U, &Request::events);
    visit("kprobe", 4U, &Request::kprobes);
    visit("tracer", 4U, &Request::tracer);
    visit("function", 4U, &Request::functions);
    visit("event-stacks", 4U, &Request::event_stacks);
    visit("take-over", 4U, &Request::take_over);
    visit("sample", 4U, &Request::sample_hz);
    visit("pid", 4U, &Request::pids);
    visit("buffer", 4U, &Request::buffer_size);
    visit("duration", 4U, &Request::duration_ns);
    visit("max-size", 4U, &Request::max_size);
    visit("codec", 4U, &Request::effort);
    visit("stacks", 4U, &Request::stacks);
    visit("off-cpu", 4U, &Request::off_cpu);
    visit("stack-size", 4U, &Request::stack_size);
    visit("fetch", 4U, &Request::fetch);
    visit("resume", 4U, &Request::recording_id);
    visit("counter", 4U, &Request::counters);
    visit("optional-events", 4U, &Request::optional_events);
    visit("whole-stacks", 5U, &Request::whole_stacks);
    visit("side-by-side", 6U, &Request::side_by_side);
    visit("cache", 7U, &Request::caches);
    visit("cached-parts", 7U, &Request::cached_parts);
    visit("optional-stacks", 8U, &Request::optional_stacks);
    visit("optional-samples", 8U, &Request::optional_samples);
  }

  void serialize(auto& archive, std::uint32_t version) {
    for_each_option([&](std::string_view, std::uint32_t since, auto field) {
      if (version >= since) archive(this->*field);
    });
  }
};

constexpr std::uint32_t request_version = [] {
  std::uint32_t latest = 0;
  Request::for_each_option([&](std::string_view, std::uint32_t since, auto) { latest = std::max(latest, since); });
  return latest;
}();

// What a daemon can do besides the options of a Request.
namespace capability {
constexpr std::string_view call_back = "call-back";            // It dials out, and answers a CallBack.
constexpr std::string_view snapshot_fetch = "snapshot-fetch";  // It answers a Fetch that names a snapshot.
}  // namespace capability

// The names of the options that a Request of this class version has.
inline std::vector<std::string> request_capabilities(std::uint32_t version = request_version) {
  std::vector<std::string> names;
  Request::for_each_option([&](std::string_view name, std::uint32_t since, auto) {
    if (since <= version) names.emplace_back(name);
  });
  return names;
}

// The device's first frame on every link.
struct Greeting {
  static constexpr auto type = FrameType::greeting;
  std::string hostname;
  std::string boot_id;
  std::string run_id;  // New each time that the daemon starts.
  // A host of the first release reads no list, so this is the recording that is most likely its own, or empty.
  std::string recording_id;
  std::uint64_t keeps_ns = 0;              // How long a recording outlives its link.
  std::vector<std::string> recording_ids;  // Of all that it holds.
  std::vector<std::string> capabilities;
  std::string call_back_token;  // Of the CallBack that this link answers, or empty.

  bool holds(std::string_view id) const { return std::ranges::find(recording_ids, id) != recording_ids.end(); }
  bool can(std::string_view name) const { return std::ranges::find(capabilities, name) != capabilities.end(); }

  void serialize(auto& archive, std::uint32_t version) {
    archive(hostname, boot_id, run_id, recording_id, keeps_ns);
    if (version >= 1) {
      archive(recording_ids, capabilities, call_back_token);
      return;
    }
    // The first release. Its Request has version 4, and whole stacks, which 5 added, are all that it has.
    if (!recording_id.empty()) recording_ids = {recording_id};
    capabilities = request_capabilities(5);
  }
};

// Asks a daemon that dials out for one more connection, whose greeting bears the token. It may come at any time.
struct CallBack {
  static constexpr auto type = FrameType::call_back;
  static constexpr std::size_t longest_token = 64;
  std::string token;

  void serialize(auto& archive, std::uint32_t) { archive(token); }
};

// In place of a Request: asks for the frames after `sequence`, of a recording that the device holds.
struct Resume {
  static constexpr auto type = FrameType::resume;
  std::string recording_id;
  std::uint64_t sequence = 0;

  void serialize(auto& archive, std::uint32_t) { archive(recording_id, sequence); }
};

// The frames up to `sequence` are safely in the host's file.
struct Acknowledgement {
  static constexpr auto type = FrameType::acknowledgement;
  std::uint64_t sequence = 0;

  void serialize(auto& archive, std::uint32_t) { archive(sequence); }
};

// The host needs no more of a recording, ended or not. The device drops it, and answers with the same message.
struct Release {
  static constexpr auto type = FrameType::release;
  std::string recording_id;

  void serialize(auto& archive, std::uint32_t) { archive(recording_id); }
};

// Asks the device to stop, drain and send its End.
struct Stop {
  static constexpr auto type = FrameType::stop;
  void serialize(auto&, std::uint32_t) {}
};

struct List {
  static constexpr auto type = FrameType::list;
  void serialize(auto&, std::uint32_t) {}
};

struct EventNames {
  static constexpr auto type = FrameType::event_names;
  std::vector<std::string> events;  // SYSTEM:EVENT
  std::vector<std::string> tracers;

  void serialize(auto& archive, std::uint32_t) { archive(events, tracers); }
};

// Asks for files that a recording or a snapshot saw mapped. The device answers for each in turn.
struct Fetch {
  static constexpr auto type = FrameType::fetch;
  static constexpr std::size_t most_files = 2048;
  static constexpr std::uint64_t largest_file = std::uint64_t{1} << 30;
  std::vector<Bytes> build_ids;
  std::optional<SnapshotId> snapshot{};  // Else it is for the link's recording.

  void serialize(auto& archive, std::uint32_t version) {
    archive(build_ids);
    if (version >= 1) archive(snapshot);
  }
};

// The next bytes of a file, or why there will be no more.
struct FilePiece {
  static constexpr auto type = FrameType::file_piece;
  Bytes build_id;
  std::uint64_t file_size = 0;
  Bytes data;
  std::string failure;

  void serialize(auto& archive, std::uint32_t) { archive(build_id, file_size, data, failure); }
};

// The device cannot do, or go on with, what was asked.
struct Refusal {
  static constexpr auto type = FrameType::refusal;
  std::string text;  // Cause and remedy.

  void serialize(auto& archive, std::uint32_t) { archive(text); }
};

}  // namespace sonde::wire
