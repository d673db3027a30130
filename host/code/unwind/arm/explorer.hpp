#pragma once

#include <map>
#include <vector>

#include "host/code/unwind/arm/code_table.hpp"
#include "host/code/unwind/arm/execute.hpp"

namespace sonde::arm {

// What has been read of one function so far. It shows in the code table at once, and can be taken back.
class FunctionDraft {
 public:
  enum class Arrival : std::uint8_t {
    new_ground,  // Or known ground, in a state that is worth carrying on.
    nothing_new,
    known_code,  // Settled earlier, with a frame that fits.
    function_start,
    conflict,
  };
  struct Mark {
    std::size_t nodes = 0;
    std::size_t changes = 0;
    std::size_t data = 0;
    std::size_t callees = 0;
  };

  explicit FunctionDraft(CodeTable& cells) : cells_{cells} {}

  // Notes that a path reaches an instruction, and leaves in `state` what holds for all such paths.
  Arrival arrive(std::uint32_t pointer, std::uint32_t size, FrameState& state, bool is_certain);
  void mark_data(std::uint32_t address, std::uint32_t size);
  // False if no function can start there.
  bool add_callee(std::uint32_t pointer);

  Mark mark() const { return {nodes_.size(), changes_.size(), data_.size(), callees_.size()}; }
  void go_back(Mark mark);
  // Settles all instructions, and appends the functions that they call and that were not known.
  void commit(std::vector<std::uint32_t>& callees);

 private:
  struct Node {
    Cell* cell = nullptr;
    Cell* second_half = nullptr;
    FrameState state;
  };
  struct Change {
    std::size_t node = 0;
    FrameState earlier;
  };
  Arrival add(Cell& cell, std::uint32_t pointer, std::uint32_t size, const FrameState& state);

  CodeTable& cells_;
  std::vector<Node> nodes_;
  std::vector<Change> changes_;
  std::vector<Cell*> data_;
  std::vector<std::uint32_t> callees_;
};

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
  Step arrive(const ArmInstruction& instruction, std::uint32_t pointer, FrameState& state, bool in_run);
  Step step(const ArmInstruction& instruction, std::uint32_t pointer, FrameState& state);
  Step call(const ArmInstruction& instruction, std::uint32_t pointer, FrameState& state);
  Step jump(const ArmInstruction& instruction, std::uint32_t pointer, RegisterValue target, FrameState& state);
  Step leave(const FrameState& state);
  void note(Evidence evidence) { evidence_ = std::max(evidence_, evidence); }

  const ProgramText& text_;
  CodeTable& cells_;
  FunctionDraft draft_;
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
