#include "daemon/flight/ring.hpp"

#include <algorithm>
#include <utility>

namespace sonde {
namespace {

// A part of a checkpoint belongs to all times.
Ring::Window span_of(const Ring::Item& item) {
  if (const auto* block = std::get_if<wire::Block>(&item)) return {block->first_ns, block->last_ns};
  if (const auto* loss = std::get_if<wire::Loss>(&item)) return {loss->since_ns, loss->until_ns};
  if (const auto* watermark = std::get_if<wire::Watermark>(&item)) return {watermark->time_ns, watermark->time_ns};
  return {0, UINT64_MAX};
}

bool overlap(const Ring::Window& a, const Ring::Window& b) {
  return a.from_ns <= b.until_ns && b.from_ns <= a.until_ns;
}

}  // namespace

std::size_t Ring::cost_of(const Item& item) {
  constexpr std::size_t fixed = sizeof(Entry) + 32;  // With the allocator's headers.
  if (const auto* block = std::get_if<wire::Block>(&item)) return fixed + block->data.size() + block->stacks.size();
  if (const auto* frame = std::get_if<wire::Frame>(&item)) return fixed + frame->payload.size();
  return fixed;
}

void Ring::add(wire::Block block) {
  if (!is_state(block.stream)) return push_bulk(std::move(block));
  const auto loss = loss_of(block);
  Item item{std::move(block)};
  const auto cost = cost_of(item);
  while (state_bytes_ + cost > state_limit()) {
    if (!drop_checkpoint()) return add(loss);
  }
  state_bytes_since_checkpoint_ += cost;
  push_state(std::move(item));
}

void Ring::add(const wire::Loss& loss) {
  if (!is_state(loss.stream)) return push_bulk(loss);
  state_lost_ = true;
  push_state(loss);
}

void Ring::add(const wire::Watermark& watermark) {
  // It could pass the time of a process that is being read.
  if (!checkpoints_.empty() && checkpoints_.back().done_ns == UINT64_MAX) return;
  watermark_ns_ = watermark.time_ns;
  push_bulk(watermark);
}

void Ring::push_bulk(Item item) {
  bulk_bytes_ += cost_of(item);
  bulk_.push_back({added_++, std::move(item)});
  trim();
}

void Ring::push_state(Item item) {
  state_bytes_ += cost_of(item);
  state_.push_back({added_++, std::move(item)});
  trim();
}

void Ring::trim() {
  const auto needed_ns = watermark_ns_ - std::min(watermark_ns_, keep_ns_);
  while (checkpoints_.size() > 1 && (checkpoints_[1].done_ns <= needed_ns || state_bytes_ > state_limit())) {
    if (!drop_checkpoint()) break;
  }
  // The last quarter is for what comes while a snapshot's symbols are being written.
  const auto limit = reading_ ? capacity_ : capacity_ / 4 * 3;
  while (!bulk_.empty()) {
    const Entry& oldest = bulk_.front();
    if (used() <= limit && (span_of(oldest.item).until_ns >= needed_ns || is_unread(oldest))) break;
    drop_bulk();
  }
}

bool Ring::is_unread(const Entry& entry) const {
  return reading_ && entry.number >= reading_->next_bulk && overlap(span_of(entry.item), reading_->window);
}

void Ring::drop_bulk() {
  const Item& item = bulk_.front().item;
  if (!std::holds_alternative<wire::Watermark>(item)) {
    bulk_from_ns_ = std::max(bulk_from_ns_, span_of(item).until_ns + 1);
    if (is_unread(bulk_.front())) {
      const auto* block = std::get_if<wire::Block>(&item);
      add_loss(reading_->shed, block != nullptr ? loss_of(*block) : std::get<wire::Loss>(item));
    }
  }
  bulk_bytes_ -= cost_of(item);
  bulk_.pop_front();
}

// What was added before a checkpoint began had happened by then, so the checkpoint says it all.
bool Ring::drop_checkpoint() {
  if (checkpoints_.size() < 2 || checkpoints_[1].done_ns == UINT64_MAX) return false;
  const auto first_kept = checkpoints_[1].first_number;
  if (reading_ && reading_->next_state < first_kept) return false;
  for (; !state_.empty() && state_.front().number < first_kept; state_.pop_front())
    state_bytes_ -= cost_of(state_.front().item);
  checkpoints_.pop_front();
  return true;
}

bool Ring::wants_checkpoint() const {
  if (checkpoints_.empty()) return true;
  if (checkpoints_.back().done_ns == UINT64_MAX) return false;
  if (checkpoints_.size() > 1 && state_bytes_ > state_limit()) return false;
  // Every snapshot carries the state since its checkpoint, so that stays small even where memory is plenty.
  const auto enough = std::min(capacity_ / 16, std::max<std::size_t>(256 * 1024, checkpoints_.back().size));
  return state_lost_ || state_bytes_since_checkpoint_ > enough;
}

void Ring::begin_checkpoint() {
  checkpoints_.push_back({added_});
  state_bytes_since_checkpoint_ = 0;
  state_lost_ = false;
}

bool Ring::add_to_checkpoint(wire::Frame part) {
  Item item{std::move(part)};
  auto& size = checkpoints_.back().size;
  if (size + cost_of(item) > capacity_ / 6) return false;
  size += cost_of(item);
  push_state(std::move(item));
  return true;
}

void Ring::end_checkpoint(std::uint64_t time_ns) {
  checkpoints_.back().done_ns = time_ns;
  trim();
}

void Ring::open(Window wanted) {
  reading_ = Reading{wanted};
  start_reading_at(std::max({wanted.from_ns, bulk_from_ns_, checkpoints_.front().done_ns}));
}

void Ring::start_reading_at(std::uint64_t from_ns) {
  reading_->window = {from_ns, std::max(from_ns, reading_->window.until_ns)};
  for (const auto& checkpoint : checkpoints_) {
    if (checkpoint.done_ns <= from_ns) reading_->next_state = checkpoint.first_number;
  }
}

void Ring::narrow(std::uint64_t size, std::uint64_t latest_ns) {
  std::uint64_t total = 0;
  for (const auto& entry : state_) total += entry.number >= reading_->next_state ? cost_of(entry.item) : 0;
  auto from_ns = window().from_ns;
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile the views of libstdc++ 12.
  for (auto entry = bulk_.rbegin(); entry != bulk_.rend(); ++entry) {
    const auto span = span_of(entry->item);
    if (!is_unread(*entry) || span.from_ns > latest_ns) continue;
    total += cost_of(entry->item);
    if (total > size) from_ns = std::max(from_ns, std::min(span.until_ns + 1, latest_ns));
  }
  start_reading_at(from_ns);
}

void Ring::end_by(std::uint64_t time_ns) {
  auto& window = reading_->window;
  window.until_ns = std::clamp(time_ns, window.from_ns, window.until_ns);
}

void Ring::seal() {
  sealed_ = true;
  if (reading_) end_by(watermark_ns_);
}

std::optional<Ring::Item> Ring::next() {
  auto& [window, next_bulk, next_state, shed, has_passed, over] = *reading_;
  while (!shed.empty()) {
    Item loss{shed.extract(shed.begin()).mapped()};
    if (overlap(span_of(loss), window)) return loss;
  }
  while (!over) {
    const auto bulk = std::ranges::lower_bound(bulk_, next_bulk, {}, &Entry::number);
    const auto state = std::ranges::lower_bound(state_, next_state, {}, &Entry::number);
    if (state != state_.end() && (bulk == bulk_.end() || state->number < bulk->number)) {
      next_state = state->number + 1;
      if (span_of(state->item).from_ns <= window.until_ns) return state->item;
    } else if (bulk != bulk_.end()) {
      next_bulk = bulk->number + 1;
      const auto span = span_of(bulk->item);
      if (overlap(span, window)) return bulk->item;
      if (!std::holds_alternative<wire::Watermark>(bulk->item) || span.from_ns < window.until_ns) continue;
      over = std::exchange(has_passed, true) && span.from_ns >= window.until_ns + straggler_ns;
    } else {
      next_state = added_;
      over = sealed_;
      break;
    }
  }
  return std::nullopt;
}

void Ring::close() {
  reading_.reset();
  trim();
}

}  // namespace sonde
