#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/abi/target.hpp"

// Stack copies as differences. Both sides keep, for a few threads, what is known of the registers and of the memory
// around the stack pointer, by address; only words that differ from it travel. docs/format.md has the layout.
namespace sonde::wire {

// What all the copies of one recording have in common.
struct StackShape {
  static constexpr std::size_t largest_stack = 65528;  // The kernel's limit.
  static constexpr std::size_t most_slots = 32;

  std::size_t register_bytes = 0;  // At most 512.
  std::size_t stack_size = 0;

  // Addresses are taken modulo this. It is twice a copy, so what a call pushes out of view is still known on return.
  std::size_t window_size() const;
  std::size_t slot_size() const { return register_bytes + window_size(); }
  // The most that one copy encodes to.
  std::size_t encoded_bound() const;
};

struct StackCopy {
  ByteView registers;
  ByteView stack;
};

// Chooses what is sent in place of each word of a stack. The encoder asks only about the words that have changed.
class StackFilter {
 public:
  // Gives 0 for 0.
  virtual std::uint64_t kept(std::uint64_t word) const = 0;
  // The same for a word_size of 32 bits, where a 32-bit CPU can be quicker.
  virtual std::uint32_t kept32(std::uint32_t word) const { return static_cast<std::uint32_t>(kept(word)); }

  const WordSize word_size;
  const std::uint64_t version;  // The answers for a thread stand until this changes.

 protected:
  StackFilter(WordSize size, std::uint64_t number) : word_size{size}, version{number} {}
  ~StackFilter() = default;
};

class StackEncoder {
 public:
  // Remembers the latest `slots` threads. Each takes its memory as it is used, and nothing else allocates.
  StackEncoder(StackShape shape, std::size_t slots);

  // Writes at `out`, which has room for encoded_bound(), and returns the size. `copy` fits the shape. Any `thread` and
  // `address` give a lossless result, and the true ones a small one. A `filter` applies to the stack, which is cut to
  // whole words; it is given for every copy or for none, and doubles each slot's memory.
  std::size_t encode(std::uint32_t thread, std::uint64_t address, const StackCopy& copy, std::uint8_t* out,
                     const StackFilter* filter = nullptr);
  // The last copy's work: the words in those of its groups that had changed.
  std::size_t changed_words() const { return changed_words_; }
  // Begins a block: nothing after this refers to anything before it.
  void reset() { slots_in_use_ = 0; }

 private:
  // Registers and a window, of which only what stacks have reached is filled in. Most take a small part of it.
  struct SlotMemory {
    std::unique_ptr<std::uint8_t[]> bytes;
    std::size_t from = 0;  // In the window.
    std::size_t to = 0;

    // Calls `fill` with the start and the size of what that adds.
    void reach(std::size_t start, std::size_t end, const auto& fill);
  };
  struct Slot {
    std::uint32_t thread = 0;
    std::uint64_t last_use = 0;
    std::optional<std::uint64_t> shift;  // From the thread's addresses to places in the window.
    SlotMemory known;
    SlotMemory unfiltered;  // The same, as it was before the filter.
    std::optional<std::pair<std::uint64_t, WordSize>> filtered_by;
  };
  std::size_t slot_for(std::uint32_t thread);

  StackShape shape_;
  std::vector<Slot> slots_;
  std::size_t slots_in_use_ = 0;
  std::uint64_t uses_ = 0;
  std::size_t changed_words_ = 0;
};

// Reads the copies of one block. Its work is in proportion to the input, and its memory within most_slots slots.
class StackDecoder {
 public:
  StackDecoder(StackShape shape, ByteView encoded) : shape_{shape}, rest_{encoded} {}

  // Lasts until the next call. Nothing at the end, and from any damage on.
  std::optional<StackCopy> next();
  std::size_t memory() const { return slots_.size() * (shape_.slot_size() + shape_.window_size()); }

 private:
  std::optional<StackCopy> read_copy();

  StackShape shape_;
  ByteView rest_;
  std::vector<Bytes> slots_;  // Registers, then the window twice over, so that a copy which wraps is in one piece.
};

}  // namespace sonde::wire
