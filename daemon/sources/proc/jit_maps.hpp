#pragma once

#include <list>

#include "daemon/sources/proc/jit_process.hpp"
#include "daemon/sources/source.hpp"

namespace sonde {

// Takes the lines of JIT compilers' maps into a recording as they are written, for the processes that were sampled.
class JitMaps : public std::enable_shared_from_this<JitMaps> {
 public:
  static constexpr std::size_t most_processes = 128;
  static constexpr std::uint64_t most_bytes = 64 << 20;  // That are read for a recording or a snapshot.

  // As in SourceContext.
  explicit JitMaps(std::uint64_t history_ns) : history_ns_{history_ns} {}

  // The rings of two CPUs are drained one after the other, so these may come out of order.
  void note_code(std::int32_t pid, std::uint64_t time_ns);
  void note_fork(std::int32_t parent, std::int32_t child, std::uint64_t time_ns);
  // An exit or an exec.
  void note_end(std::int32_t pid, std::uint64_t time_ns);
  void note_sampled(std::int32_t pid);
  void end_round(bool is_last);

  void add_to(Metadata& metadata, wire::Compressor& compressor);

 private:
  class Reader;
  struct Watch {
    JitProcess process;
    std::uint64_t serial = 0;
    std::uint64_t latest_ns = 0;  // Of its maps.
    std::optional<std::uint64_t> ended_ns{};
    int rounds_since_end = 0;
    bool is_sampled = false;
    bool is_read = false;  // To its end, by a recording.
  };

  Watch* latest_of(std::int32_t pid);

  std::uint64_t history_ns_;
  std::list<Watch> watches_;  // The oldest first.
  std::uint64_t serials_ = 0;
  std::uint64_t round_ = 0;
  bool has_ended_ = false;
  bool has_too_many_ = false;
};

}  // namespace sonde
