#include "daemon/capture/spool.hpp"

#include <algorithm>
#include <utility>

namespace sonde {
namespace {

constexpr std::size_t allocator_overhead = 16;

std::size_t stack_cost_of(const Spool::Item& item) {
  const auto* block = std::get_if<wire::Block>(&item);
  return block != nullptr && !block->stacks.empty() ? block->stacks.size() + allocator_overhead : 0;
}

}  // namespace

void Spool::resize(std::size_t capacity) { limits_ = {capacity / 16 * 13, capacity / 8, capacity / 16}; }

Spool::Part Spool::part_of(const Item& item) const {
  const auto* block = std::get_if<wire::Block>(&item);
  if (block == nullptr) return notes;
  return is_state(block->stream) ? state : bulk;
}

std::size_t Spool::cost_of(const Item& item) {
  const auto* block = std::get_if<wire::Block>(&item);
  return sizeof item + (block != nullptr ? block->data.size() + allocator_overhead : 0) + stack_cost_of(item);
}

std::size_t Spool::used() const { return used_[bulk] + used_[state] + used_[notes]; }

void Spool::push(Item item) {
  used_[part_of(item)] += cost_of(item);
  stack_bytes_ += stack_cost_of(item);
  queue_.push_back(std::move(item));
}

void Spool::pop() {
  Item& item = queue_.front();
  used_[part_of(item)] -= cost_of(item);
  stack_bytes_ -= stack_cost_of(item);
  const auto* block = std::get_if<wire::Block>(&item);
  if (block == nullptr || block->stack_count == 0 || !block->stacks.empty() || closed_) return queue_.pop_front();
  item = loss_of_stacks(*block);
  used_[notes] += cost_of(item);
}

bool Spool::has_room_for(const wire::Stream& stream) const {
  if (is_state(stream)) return fits(state, 1024);
  return fits(bulk, 1024 - std::min<std::size_t>(stack_bytes_, 1024));
}

bool Spool::is_backed_up() const {
  constexpr std::size_t backlog = 256 * 1024;  // More than a link that keeps up leaves waiting.
  return used_[bulk] >= std::min(backlog, limits_[bulk] / 2);
}

void Spool::add(wire::Block block) {
  Item item{std::move(block)};
  if (part_of(item) == bulk && !fits(bulk, cost_of(item))) {
    std::get<wire::Block>(item).stacks = Bytes{};
    shed_waiting_stacks(cost_of(item));
  }
  if (!fits(part_of(item), cost_of(item))) return add(loss_of(std::get<wire::Block>(item)));
  queue_open_losses();
  push(std::move(item));
}

// The newest first, as for whole blocks, and none if that would not be enough.
void Spool::shed_waiting_stacks(std::size_t room_needed) {
  if (!fits(bulk, room_needed - std::min(stack_bytes_, room_needed))) return;
  for (auto item = queue_.rbegin(); !fits(bulk, room_needed); ++item) {
    const auto cost = stack_cost_of(*item);
    if (cost == 0) continue;
    std::get<wire::Block>(*item).stacks = Bytes{};
    used_[bulk] -= cost;
    stack_bytes_ -= cost;
  }
}

void Spool::add(const wire::Loss& loss) {
  state_lost_ = state_lost_ || is_state(loss.stream);
  // The kernel's losses are separate gaps, and stay so while there is room.
  if (loss.cause != LossCause::spool_full && open_losses_.contains({loss.stream, loss.cause})) queue_open_losses();
  auto told = loss;
  if (loss.cause == LossCause::spool_full) told.cause = closed_.value_or(loss.cause);
  add_loss(open_losses_, told);
}

// A watermark without room is left out: the next one says all that it would have.
void Spool::add(const wire::Watermark& watermark) {
  if (queue_open_losses()) push(watermark);
}

bool Spool::queue_open_losses() {
  if (!fits(notes, sizeof(Item))) return false;
  for (const auto& [key, loss] : open_losses_) push(loss);
  open_losses_.clear();
  return true;
}

void Spool::close(LossCause cause) {
  closed_ = cause;
  for (; !queue_.empty(); pop()) {
    if (const auto* block = std::get_if<wire::Block>(&queue_.front())) add(loss_of(*block));
    if (const auto* loss = std::get_if<wire::Loss>(&queue_.front())) add_loss(open_losses_, *loss);
  }
}

void Spool::finish() {
  for (const auto& [key, loss] : open_losses_) push(loss);
  open_losses_.clear();
}

bool Spool::take_scan_request() { return fits(state, limits_[state] / 2) && std::exchange(state_lost_, false); }

}  // namespace sonde
