#pragma once

#include <deque>
#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "host/pass/observer.hpp"

namespace sonde {

// A time for which a thread is known to have been off the CPU.
struct Wait {
  // What ended it. After anything but `resumed`, the thread may have waited longer.
  enum class End : std::uint8_t { resumed, lost_data, recording };

  std::uint32_t tag = 0;  // As given to begin().
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = 0;
  End end = End::resumed;
};

// Whether the start or the end of a wait may be among what was lost.
bool may_hold_switches(const Loss& loss);

// Pairs each switch away from a thread with its return. A wait stops where lost data may have held its end.
class WaitTracker final : public Observer {
 public:
  // A loss is told when it ends, so this many finished waits are held back for it to shorten.
  static constexpr std::size_t most_held_waits = std::size_t{1} << 18;

  explicit WaitTracker(std::function<void(const Wait&)> on_wait) : on_wait_{std::move(on_wait)} {}

  // For a sample that leaves the CPU and is wanted. The tracker must have seen it, so it is attached before its user.
  void begin(std::int32_t tid, std::uint64_t time_ns, std::uint32_t tag);

  void on_sample(const Record& record, const Sample& sample) override;
  void on_resume(const Record& record, const ThreadResumed&) override;
  void on_exit(const Record& record, const ThreadExited&) override;
  void on_fork(const Record& record, const ThreadForked& forked) override;
  void on_name(const Record& record, const ThreadNamed& named) override;
  void on_loss(const Record& record, const Loss& loss) override;
  void on_end(const ReadStatus& status) override;

 private:
  struct Held {
    Wait wait;
    std::uint64_t closed_ns = 0;
  };

  void note_switch(const Record& record, Wait::End end);
  void close(std::int32_t tid, std::uint64_t now_ns, Wait::End end);
  void lose(std::uint64_t since_ns);

  std::function<void(const Wait&)> on_wait_;
  std::unordered_map<std::int32_t, Wait> open_;
  std::deque<Held> held_;                    // In the order of their closing.
  std::unordered_set<std::int32_t> exited_;  // Their last switch starts no wait.
  std::unordered_map<std::uint32_t, std::uint64_t> last_switch_by_cpu_;
  std::uint64_t last_switch_ns_ = 0;
};

}  // namespace sonde
