#include "daemon/session/drain.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "common/base/error.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {
namespace {

struct Abandoned {};

constexpr std::size_t most_drained_items = 1024;

}  // namespace

Drain::Drain(std::size_t blocks, std::size_t block_size, std::function<void()> wake)
    : block_size_{block_size},
      wake_{std::move(wake)},
      doorbell_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)},
      free_blocks_(blocks) {
  if (!doorbell_) throw system_failure("create an eventfd", errno);
  thread_ = std::thread{[this] { run(); }};
}

Drain::~Drain() {
  {
    const std::lock_guard lock{mutex_};
    abandoned_ = true;
  }
  room_.notify_one();
  stop();
  thread_.join();
}

void Drain::add(Source& source) {
  const std::lock_guard lock{mutex_};
  orders_.sources.push_back(&source);
  interrupt_wait();
}

void Drain::begin(std::uint64_t deadline_ns) {
  const std::lock_guard lock{mutex_};
  orders_.begun = true;
  orders_.deadline_ns = std::min(orders_.deadline_ns, deadline_ns);
  interrupt_wait();
}

void Drain::stop() {
  const std::lock_guard lock{mutex_};
  orders_.deadline_ns = 0;
  interrupt_wait();
}

std::optional<Drained> Drain::take() {
  const std::lock_guard lock{mutex_};
  if (drained_.empty()) return std::nullopt;
  if (drained_.size() == most_drained_items) room_.notify_one();
  std::optional item{std::move(drained_.front())};
  drained_.pop_front();
  return item;
}

void Drain::give_back(RawBlock block) {
  const std::lock_guard lock{mutex_};
  free_blocks_.push_back(std::move(block));
  room_.notify_one();
}

Drain::Orders Drain::orders() {
  const std::lock_guard lock{mutex_};
  return orders_;
}

void Drain::interrupt_wait() const { ::eventfd_write(doorbell_.descriptor(), 1); }

void Drain::run() {
  DrainEnded ended;
  try {
    run_rounds();
    const auto sources = orders().sources;
    for (Source* source : sources) source->switch_off();
    ended.time_ns = now_ns();
    for (Source* source : sources) source->drain(*this, now_ns());
    for (Source* source : sources) source->settle(*this);
    hand_over_block();
  } catch (const Abandoned&) {
    return;
  } catch (const std::exception& error) {
    ended.failure = error.what();
  }
  const std::lock_guard lock{mutex_};
  drained_.emplace_back(std::move(ended));
  wake_();
}

void Drain::run_rounds() {
  for (std::uint64_t watermark_due_ns = 0;;) {
    const Orders current = orders();
    const auto start_ns = now_ns();
    if (start_ns >= current.deadline_ns) return;
    round_bytes_ = 0;
    for (Source* source : current.sources) source->drain(*this, start_ns);
    hand_over_block();
    const bool timed = start_ns >= watermark_due_ns;
    if (timed) {
      for (Source* source : current.sources) source->flush(*this);
      if (current.begun) hand_over(wire::Watermark{start_ns - std::min(start_ns, watermark_slack_ns)});
      watermark_due_ns = start_ns + round_interval_ns;
      muted_.clear();
    }
    wake_();
    // Before Linux 6.1 a ring is "ready" with one event in it. Sending that causes the next, so let them gather.
    if (!timed && round_bytes_ < 1024) wait({}, std::min(start_ns + 10'000'000, current.deadline_ns));
    const Orders latest = orders();  // That wait may have answered the doorbell.
    wait(latest, std::min(watermark_due_ns, latest.deadline_ns));
  }
}

void Drain::wait(const Orders& orders, std::uint64_t until_ns) {
  std::vector<int> descriptors{doorbell_.descriptor()};
  for (const Source* source : orders.sources) source->add_waits(descriptors);
  std::vector<pollfd> waits;
  for (const int descriptor : descriptors) {
    if (std::ranges::find(muted_, descriptor) == muted_.end()) waits.push_back({descriptor, POLLIN, 0});
  }
  for (bool ready = false; !ready;) {
    const auto now = now_ns();
    if (now >= until_ns) return;
    ::poll(waits.data(), waits.size(), static_cast<int>((until_ns - now + 999'999) / 1'000'000));
    for (auto& wait : waits) {
      // An offline CPU's ring, or that of a thread which has exited, would never let us sleep.
      if ((wait.revents & ~POLLIN) != 0) muted_.push_back(std::exchange(wait.fd, -1));
      ready = ready || wait.revents == POLLIN;
    }
  }
  eventfd_t rings = 0;
  if (waits.front().revents != 0) ::eventfd_read(doorbell_.descriptor(), &rings);
}

std::span<std::uint8_t> Drain::reserve(const wire::Stream& stream, std::size_t size) {
  if (filling_ && (filling_->stream != stream || filling_->size + size > block_size_)) hand_over_block();
  if (!filling_) {
    std::unique_lock lock{mutex_};
    if (free_blocks_.size() < 2) wake_();
    room_.wait(lock, [this] { return abandoned_ || !free_blocks_.empty(); });
    if (abandoned_) throw Abandoned{};
    // The last one back is the first one out, so a quiet recording touches few.
    filling_ = std::move(free_blocks_.back());
    free_blocks_.pop_back();
    lock.unlock();
    filling_->memory.resize(block_size_);
    filling_->size = 0;
    filling_->stacks_size.reset();
  }
  filling_->stream = stream;
  return std::span{filling_->memory}.subspan(filling_->size, size);
}

void Drain::commit(std::size_t used) {
  filling_->size += used;
  round_bytes_ += used;
}

void Drain::add_block(const wire::Stream& stream, ByteView samples, ByteView stacks) {
  hand_over_block();
  const auto room = reserve(stream, samples.size() + stacks.size());
  std::ranges::copy(stacks, std::ranges::copy(samples, room.begin()).out);
  filling_->size = samples.size();
  filling_->stacks_size = stacks.size();
  hand_over_block();
}

void Drain::lose(const wire::Loss& loss) { hand_over(loss); }

void Drain::hand_over_block() {
  if (!filling_ || filling_->size == 0) return;
  hand_over(std::move(*filling_));
  filling_.reset();
}

void Drain::hand_over(Drained item) {
  std::unique_lock lock{mutex_};
  if (drained_.size() >= most_drained_items) wake_();
  room_.wait(lock, [this] { return abandoned_ || drained_.size() < most_drained_items; });
  if (abandoned_) throw Abandoned{};
  drained_.push_back(std::move(item));
}

}  // namespace sonde
