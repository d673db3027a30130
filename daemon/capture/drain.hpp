#pragma once

#include <poll.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <variant>

#include "daemon/sources/doorbell.hpp"
#include "daemon/sources/source.hpp"

namespace sonde {

// The time of a recording, in nanoseconds. Any thread may ask.
using RecordingClock = std::function<std::uint64_t()>;

// Kernel bytes of one stream, not yet compressed.
struct RawBlock {
  wire::Stream stream;
  Bytes memory;
  std::size_t size = 0;
  std::optional<std::size_t> stacks_size;  // For a counter that copies stacks. They follow the bytes.
  bool is_cut = false;                     // For lack of room: its ring had more to read.

  ByteView bytes() const { return ByteView{memory}.first(size); }
  ByteView stacks() const { return ByteView{memory}.subspan(size, stacks_size.value_or(0)); }
};

// The rings are off and empty. Always the last item.
struct DrainEnded {
  std::uint64_t time_ns = 0;
  std::string failure;
};

using Drained = std::variant<RawBlock, wire::Loss, wire::Notice, wire::Watermark, DrainEnded>;

// The thread that does nothing but empty the kernel's rings, in rounds, into a fixed number of blocks.
//
// A round on that thread wakes two: it, and the owner's, which takes the result. So while little happens, the owner's
// thread does the timed rounds itself, in run_due_round(), and this one sleeps until a ring fills.
class Drain final : private Sink {
 public:
  static constexpr std::uint64_t round_interval_ns = 300'000'000;
  static constexpr std::uint64_t shortest_round_interval_ns = 10'000'000;
  // An event gets its time before it can be read. The watermark allows this long for that.
  static constexpr std::uint64_t watermark_slack_ns = 100'000'000;

  struct Settings {
    std::size_t blocks = 0;
    std::size_t block_size = 0;
    std::size_t least_batch = 0;  // It pauses after a round that took less.
    RecordingClock clock;
    std::vector<SourceTimer> timers{};  // They run from begin() on.
  };
  // `wake` is called from the thread when there is something to take.
  Drain(Settings settings, std::function<void()> wake);
  ~Drain();

  // A reader must outlive this object.
  void add(RingReader& reader);
  // All readers are added and on, so watermarks can begin. The thread stops by itself at `deadline_ns`.
  void begin(std::uint64_t deadline_ns);
  // Once it has begun.
  void stop();

  using Accept = std::function<void(Drained)>;
  // When to call run_due_round(), even without a wake-up. Nothing while the thread keeps the time.
  std::optional<std::chrono::milliseconds> round_due_in();
  // When it needs room, it passes what take() gives to `accept`, which gives blocks back.
  void run_due_round(const Accept& accept);

  std::optional<Drained> take();
  void give_back(RawBlock block);

 private:
  struct Orders {
    std::vector<RingReader*> readers;
    bool begun = false;
    std::uint64_t end_ns = UINT64_MAX;

    std::uint64_t deadline_ns() const { return begun ? end_ns : UINT64_MAX; }
  };
  void run();
  void run_rounds(std::unique_lock<std::mutex>& turn);
  void read_orders();
  bool drain_round(std::uint64_t start_ns);
  void run_timers(std::uint64_t start_ns);
  void set_quiet(bool quiet);
  void wait(std::unique_lock<std::mutex>& turn, bool on_rings, std::uint64_t until_ns);
  void make_room(std::unique_lock<std::mutex>& lock, const std::function<bool()>& has_room);
  void hand_over_block();
  void hand_over(Drained item);

  std::span<std::uint8_t> reserve(const wire::Stream& stream, std::size_t size) override;
  void commit(std::size_t used) override;
  void add_block(const wire::Stream& stream, ByteView samples, ByteView stacks) override;
  void count_held(std::size_t size) override { bytes_ += size; }
  void lose(const wire::Loss& loss) override;
  void tell(const std::string& text) override { hand_over(wire::Notice{text}); }

  const Settings settings_;
  const std::uint64_t interval_ns_;
  const std::function<void()> wake_;
  Doorbell doorbell_;

  // The thread's own.
  std::vector<int> descriptors_;
  std::vector<pollfd> waits_;
  std::vector<int> muted_;
  std::uint64_t unmute_ns_ = 0;

  // For whoever does a round, with the readers. The thread lets go only while it waits for the rings.
  std::mutex turn_mutex_;
  Orders current_;
  std::vector<std::uint64_t> timers_due_ns_;
  std::optional<RawBlock> filling_;
  std::uint64_t bytes_ = 0;  // Since the last timed round.
  bool lost_ = false;        // Likewise.
  std::uint64_t due_ns_ = 0;
  bool quiet_ = false;
  const Accept* accept_ = nullptr;  // While the owner does a round.

  std::mutex mutex_;
  std::condition_variable room_;
  Orders orders_;
  std::optional<std::uint64_t> owners_round_ns_;
  std::deque<Drained> drained_;
  std::vector<RawBlock> free_blocks_;
  bool abandoned_ = false;

  std::thread thread_;
};

}  // namespace sonde
