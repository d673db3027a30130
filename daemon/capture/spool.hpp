#pragma once

#include <array>
#include <deque>
#include <variant>

#include "common/wire/messages.hpp"
#include "daemon/capture/loss_sums.hpp"

namespace sonde {

// What waits for the link, within a fixed size. What does not fit is shed, and leaves a loss in its place. Stack copies
// go first, even those that are waiting already, and their loss follows their block.
class Spool {
 public:
  using Item = std::variant<wire::Block, wire::Loss, wire::Watermark>;

  explicit Spool(std::size_t capacity);

  // False if a block of this stream would be shed however small, so that compressing it would be wasted.
  bool has_room_for(const wire::Stream& stream) const;
  bool has_room_for_stacks() const { return fits(bulk, 4096); }
  void add(wire::Block block);
  void shed(const wire::Block& block);
  void add(const wire::Loss& loss);
  void add(const wire::Watermark& watermark);

  // Sheds all that waits and all that comes, and holds the losses back until finish(): one a stream and cause.
  void close(LossCause cause);
  // Nothing more will be added.
  void finish();

  const Item* front() const { return queue_.empty() ? nullptr : &queue_.front(); }
  void pop();
  std::size_t used() const;

  // True once after task records were lost and there is room for them again: time for a new scan of /proc.
  bool take_rescan_request();

 private:
  // Bulk data cannot crowd out task records, and neither can crowd out the news of their loss.
  enum Share : std::uint8_t { bulk, tasks, notes };
  static Share share_of(const Item& item);
  static std::size_t cost_of(const Item& item);
  bool fits(Share share, std::size_t cost) const { return !closed_ && used_[share] + cost <= limits_[share]; }
  void push(Item item);
  void shed_waiting_stacks(std::size_t room_needed);
  bool queue_open_losses();

  std::array<std::size_t, 3> limits_;
  std::array<std::size_t, 3> used_{};
  std::size_t stack_bytes_ = 0;  // Part of the bulk.
  std::deque<Item> queue_;
  // Still growing. No watermark may pass them.
  LossSums open_losses_;
  std::optional<LossCause> closed_;
  bool tasks_lost_ = false;
};

}  // namespace sonde
