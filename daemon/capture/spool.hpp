#pragma once

#include <array>
#include <deque>

#include "daemon/capture/capture.hpp"
#include "daemon/capture/sequencer.hpp"
#include "daemon/sources/loss_sums.hpp"

namespace sonde {

// What waits for the link, within a fixed size. What does not fit is shed, and leaves a loss in its place. Stack copies
// go first, even those that are waiting already, and their loss follows their block.
class Spool final : public BlockQueue {
 public:
  using Item = QueueItem;

  // What it holds stays, even if that is more.
  void resize(std::size_t capacity) override;
  std::size_t used() const override;
  bool has_room_for(const wire::Stream& stream) const override;
  bool has_room_for_stacks() const override { return fits(bulk, 4096); }
  bool is_backed_up() const override;
  void add(wire::Block block) override;
  void add(const wire::Loss& loss) override;
  void add(const wire::Watermark& watermark) override;

  // Sheds all that waits and all that comes, and holds the losses back until finish(): one a stream and cause.
  void close(LossCause cause);
  // Nothing more will be added.
  void finish();

  const Item* front() const { return queue_.empty() ? nullptr : &queue_.front(); }
  void pop();

  // True once after state was lost and there is room for it again: time for a new scan.
  bool take_scan_request();

 private:
  // Bulk data cannot crowd out state, and neither can crowd out the news of their loss.
  enum Part : std::uint8_t { bulk, state, notes };
  Part part_of(const Item& item) const;
  static std::size_t cost_of(const Item& item);
  bool fits(Part part, std::size_t cost) const { return !closed_ && used_[part] + cost <= limits_[part]; }
  void push(Item item);
  void shed_waiting_stacks(std::size_t room_needed);
  bool queue_open_losses();

  std::array<std::size_t, 3> limits_{};
  std::array<std::size_t, 3> used_{};
  std::size_t stack_bytes_ = 0;  // Part of the bulk.
  std::deque<Item> queue_;
  // Still growing. No watermark may pass them.
  LossSums open_losses_;
  std::optional<LossCause> closed_;
  bool state_lost_ = false;
};

}  // namespace sonde
