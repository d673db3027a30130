#pragma once

#include <string>
#include <vector>

#include "common/wire/compression.hpp"
#include "common/wire/counters.hpp"

// Messages that steer a recording. They travel on a link and are never stored.
namespace sonde::wire {

struct EventChoice {
  std::string pattern;
  std::string filter;

  void serialize(auto& archive, std::uint32_t) { archive(pattern, filter); }
};

// The device's first frame on every link.
struct Greeting {
  static constexpr auto type = FrameType::greeting;
  std::string hostname;
  std::string boot_id;
  std::string run_id;          // New each time that the daemon starts.
  std::string recording_id;    // Of the recording that it holds, or empty.
  std::uint64_t keeps_ns = 0;  // How long a recording outlives its link.

  void serialize(auto& archive, std::uint32_t) { archive(hostname, boot_id, run_id, recording_id, keeps_ns); }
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

  void serialize(auto& archive, std::uint32_t version) {
    archive(events, kprobes, tracer, functions, event_stacks, take_over, sample_hz, pids, buffer_size, duration_ns,
            max_size, effort, stacks, off_cpu, stack_size, fetch, recording_id, counters, optional_events);
    if (version >= 5) archive(whole_stacks);
  }
};

// In place of a Request: asks for the frames after `sequence`, of the recording that the device holds.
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

// Asks for files that the recording saw mapped. The device answers for each in turn.
struct Fetch {
  static constexpr auto type = FrameType::fetch;
  static constexpr std::size_t most_files = 2048;
  static constexpr std::uint64_t largest_file = std::uint64_t{1} << 30;
  std::vector<Bytes> build_ids;

  void serialize(auto& archive, std::uint32_t) { archive(build_ids); }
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
