#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/code/unwind/unwinder.hpp"
#include "host/formats/input.hpp"
#include "host/output/writer.hpp"

namespace sonde {

class SharedAxis;

struct ReplayOptions {
  bool json = false;
  std::vector<std::string> events;  // Patterns; none means all.
  std::optional<std::int32_t> pid;  // A process, or one thread.
  std::optional<std::uint32_t> cpu;
  std::optional<std::uint64_t> from_ns;  // Both ends are included.
  std::optional<std::uint64_t> to_ns;
  SymbolOptions symbols;
  UnwindOptions unwind;
  bool two_threads = false;  // Faster, but lines lag behind records, and nobody else may touch the Writer.
};

// Prints the input's events, samples and losses as they come, until it ends or `out` is closed, and flushes. A line
// depends only on the records up to its own, so a live view equals a later replay. On one thread it is whole in `out`
// before the next record is asked for, so the source may flush `out` before it blocks.
//
// Returns its own warnings; input_warnings() has those about the recording.
std::vector<std::string> replay(Input& input, const ReplayOptions& options, Writer& out);
// The same for several recordings, on one thread. Each line says its device, and times are those of the axis.
std::vector<std::string> replay(SharedAxis& axis, const ReplayOptions& options, Writer& out);

}  // namespace sonde
