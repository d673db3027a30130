#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

namespace sonde {

// An amount that grows with time, up to a limit. Spending may overdraw it, by a second's worth.
class Credit {
 public:
  Credit(std::int64_t a_second, std::int64_t most) : a_second_{a_second}, most_{most}, amount_{most} {}

  bool is_left_at(std::uint64_t time_ns);
  void spend(std::int64_t amount) { amount_ = std::max(amount_ - amount, -a_second_); }

 private:
  std::int64_t a_second_;
  std::int64_t most_;
  std::int64_t amount_;
  std::uint64_t time_ns_ = 0;
};

// Learns where the stacks of sampled threads end. The kernel does not know: it copies past the end into whatever lies
// next, and stops at a page that the thread has never touched, as in a large buffer of which it used the start.
class StackExtents {
 public:
  explicit StackExtents(std::string proc = "/proc") : proc_{std::move(proc)} {}

  struct Copy {
    std::int32_t pid = 0;
    std::int32_t tid = 0;
    std::uint64_t time_ns = 0;
    std::uint64_t start = 0;
    std::size_t size = 0;
    std::size_t room = 0;  // What the kernel set out to copy.
  };
  struct Extent {
    std::size_t size = 0;     // Of the part of the copy that can be stack.
    std::uint64_t depth = 0;  // From the copy's start to the stack's end. 0 if that is not known.
  };
  // If the copy has stopped at an untouched page, the thread's later ones will not.
  Extent extent_of(const Copy& copy);

 private:
  struct Thread {
    enum class Kind : std::uint8_t { unknown, initial, guarded };
    std::int32_t pid = 0;
    std::int32_t tid = 0;
    std::uint64_t sampled_ns = 0;
    std::uint64_t stack_pointer = 0;
    Kind kind = Kind::unknown;  // Of the mapping that held it:
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t look_up_ns = 0;  // When to read that anew.
    std::uint64_t filled_page = 0;
  };
  Thread& thread_of(const Copy& copy);
  // For all of the process's threads that have been sampled.
  void look_up(const Copy& copy);

  std::string proc_;
  std::array<Thread, 128> threads_{};     // Near their IDs, modulo its size.
  Credit reading_{16 * 1024, 64 * 1024};  // In bytes of /proc's text, at about 50 instructions each.
  Credit filling_{10, 20};                // In calls.
};

}  // namespace sonde
