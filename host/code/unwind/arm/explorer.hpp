#pragma once

#include <map>

#include "host/code/unwind/arm/draft.hpp"
#include "host/code/unwind/arm/execute.hpp"

namespace sonde::arm {

// How well the code bears out the frame that it was read with.
enum class Evidence : std::uint8_t {
  refuted,
  none,
  framed,  // It calls or jumps away with its return address saved.
  proven,  // It returns with the stack as it found it, or joins known code that has the same frame.
};

// A guess at where a function, or a part of one, begins and at the frame that it has there.
struct Hypothesis {
  std::uint32_t pointer = 0;
  FrameState state;
  Evidence needed = Evidence::none;
  bool is_certain = false;  // A contradiction then ends only its own path.
};

// Follows every path from a starting point, carrying the frame along.
//
// Nothing says which calls return. So the code after a call is read as a trial, once all other paths are exhausted,
// and is taken back if it leads to a contradiction: it was then a literal pool, or the next function.
class Explorer {
 public:
  Explorer(const ProgramText& text, CodeTable& cells);

  // Settles what it reaches, if the hypothesis holds, and then appends the functions that were new.
  bool explore(const Hypothesis& hypothesis, std::vector<std::uint32_t>& callees);

  // All work is bounded by a multiple of the code's size, whatever the bytes are.
  bool is_exhausted() const { return steps_left_ == 0; }

 private:
  enum class Step : std::uint8_t { goes_on, ends, contradicts };
  enum class Trial : std::uint8_t { certain, from_start, doubtful };
  struct Path {
    std::uint32_t pointer = 0;
    FrameState state;
  };

  Evidence try_doubtful(const Path& path);
  Evidence try_paths(const Path& first, Trial trial);
  bool walk(Path path);
  Step arrive(const Instruction& instruction, std::uint32_t pointer, FrameState& state, bool in_run);
  Step step(const Instruction& instruction, std::uint32_t pointer, FrameState& state);
  Step call(const Instruction& instruction, std::uint32_t pointer, FrameState& state);
  Step jump(const Instruction& instruction, std::uint32_t pointer, Value target, FrameState& state);
  Step leave(const FrameState& state);
  void note(Evidence evidence) { evidence_ = std::max(evidence_, evidence); }

  const ProgramText& text_;
  CodeTable& cells_;
  Draft draft_;
  std::uint64_t steps_left_;
  std::multimap<std::uint32_t, FrameState> doubts_;  // Lowest first: a pool follows the code that reads it.

  // Of the trial in hand.
  Trial trial_ = Trial::certain;
  Evidence evidence_ = Evidence::none;
  bool jumped_blindly_ = false;
  std::vector<Path> paths_;
  std::vector<Path> new_doubts_;
};

}  // namespace sonde::arm
