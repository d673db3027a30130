#pragma once

#include <deque>

#include "daemon/capture/capture.hpp"
#include "daemon/capture/sequencer.hpp"
#include "daemon/sources/loss_sums.hpp"

namespace sonde {

// The recent past, within a fixed size. Bulk, such as events and samples, goes when it is old, or the oldest to make
// room. State, such as names and maps, cannot go that way, since each record builds on those before: it is kept as
// checkpoints, each a scan with the records after it, and goes a whole checkpoint at a time.
class Ring final : public BlockQueue {
 public:
  // A Frame is a part of a checkpoint.
  using Item = QueueItem;
  struct Window {
    std::uint64_t from_ns = 0;
    std::uint64_t until_ns = 0;
  };
  // A loss can be told a round after it ended, so a reading goes on for this long after its window, and for two rounds.
  static constexpr std::uint64_t straggler_ns = 200'000'000;

  // Keeps `keep_ns` before the latest watermark, as far as that fits.
  explicit Ring(std::uint64_t keep_ns) : keep_ns_{keep_ns} {}

  // It does not shrink under a reading, whose past cannot be had again.
  void resize(std::size_t capacity) override { capacity_ = reading_ ? std::max(capacity_, capacity) : capacity; }
  void add(wire::Block block) override;
  void add(const wire::Loss& loss) override;
  void add(const wire::Watermark& watermark) override;
  std::size_t used() const override { return bulk_bytes_ + state_bytes_; }
  std::uint64_t watermark_ns() const { return watermark_ns_; }

  bool wants_checkpoint() const;
  void begin_checkpoint();
  // False, and the part is dropped, if the checkpoint has taken all that one may.
  bool add_to_checkpoint(wire::Frame part);
  void end_checkpoint(std::uint64_t time_ns);

  // Starts the one reading, at the first time from `wanted.from_ns` on of which all is held. Needs a whole checkpoint.
  // What must make room before it is read leaves a loss.
  void open(Window wanted);
  const Window& window() const { return reading_->window; }
  // Before the first next(): starts later, though no later than `latest_ns`, until what is held now is about `size`.
  void narrow(std::uint64_t size, std::uint64_t latest_ns);
  void end_by(std::uint64_t time_ns);
  // Nothing more will be added, so the window ends with the latest watermark.
  void seal();
  // In the order of adding. Nothing if more must be added first, or all is read.
  std::optional<Item> next();
  bool all_read() const { return reading_->over; }
  void close();

 private:
  struct Entry {
    std::uint64_t number = 0;
    Item item;
  };
  struct Checkpoint {
    std::uint64_t first_number = 0;
    std::uint64_t done_ns = UINT64_MAX;
    std::size_t size = 0;
  };
  struct Reading {
    Window window;
    std::uint64_t next_bulk = 0;
    std::uint64_t next_state = 0;
    LossSums shed{};
    bool has_passed = false;  // A watermark after the window has been read.
    bool over = false;
  };

  static std::size_t cost_of(const Item& item);
  std::size_t state_limit() const { return capacity_ / 2; }
  void push_bulk(Item item);
  void push_state(Item item);
  void trim();
  bool drop_checkpoint();
  void drop_bulk();
  bool is_unread(const Entry& entry) const;
  void start_reading_at(std::uint64_t from_ns);

  std::size_t capacity_ = 0;
  std::uint64_t keep_ns_;
  std::uint64_t added_ = 0;
  std::uint64_t watermark_ns_ = 0;
  bool sealed_ = false;

  std::deque<Entry> bulk_;
  std::size_t bulk_bytes_ = 0;
  std::uint64_t bulk_from_ns_ = 0;  // Nothing from this time on has been dropped.

  std::deque<Entry> state_;
  std::size_t state_bytes_ = 0;
  std::deque<Checkpoint> checkpoints_;
  std::size_t state_bytes_since_checkpoint_ = 0;
  bool state_lost_ = false;

  std::optional<Reading> reading_;
};

}  // namespace sonde
