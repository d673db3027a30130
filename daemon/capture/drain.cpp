#include "daemon/capture/drain.hpp"

#include <algorithm>
#include <utility>

namespace sonde {
namespace {

struct Abandoned {};

constexpr std::size_t most_drained_items = 1024;
// Between two timed rounds. Below it, emptying the rings delays the owner's other work by next to nothing.
constexpr std::uint64_t most_quiet_bytes = 128 * 1024;
// In a quiet recording, where this thread does no timed round that would try such a ring again.
constexpr std::uint64_t longest_mute_ns = 5'000'000'000;

std::uint64_t round_interval_for(const std::vector<SourceTimer>& timers) {
  auto interval_ns = Drain::round_interval_ns;
  for (const auto& timer : timers) interval_ns = std::min(interval_ns, timer.interval_ns);
  return std::max(interval_ns, Drain::shortest_round_interval_ns);
}

}  // namespace

Drain::Drain(Settings settings, std::function<void()> wake)
    : settings_{std::move(settings)},
      interval_ns_{round_interval_for(settings_.timers)},
      wake_{std::move(wake)},
      timers_due_ns_(settings_.timers.size()),
      free_blocks_(settings_.blocks),
      thread_{[this] { run(); }} {}

Drain::~Drain() {
  {
    const std::lock_guard lock{mutex_};
    abandoned_ = true;
  }
  room_.notify_one();
  begin(0);
  thread_.join();
}

void Drain::add(RingReader& reader) {
  const std::lock_guard lock{mutex_};
  orders_.readers.push_back(&reader);
  doorbell_.ring();
}

void Drain::begin(std::uint64_t deadline_ns) {
  const std::lock_guard lock{mutex_};
  orders_.begun = true;
  orders_.end_ns = std::min(orders_.end_ns, deadline_ns);
  doorbell_.ring();
}

void Drain::stop() {
  const std::lock_guard lock{mutex_};
  orders_.end_ns = 0;
  doorbell_.ring();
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

void Drain::read_orders() {
  const std::lock_guard lock{mutex_};
  current_ = orders_;
}

void Drain::run() {
  DrainEnded ended;
  std::unique_lock turn{turn_mutex_};
  try {
    run_rounds(turn);
    set_quiet(false);
    const auto& readers = current_.readers;
    for (RingReader* reader : readers) reader->switch_off();
    ended.time_ns = settings_.clock();
    for (RingReader* reader : readers) reader->drain(*this, settings_.clock());
    for (RingReader* reader : readers) reader->settle(*this);
    hand_over_block();
  } catch (const Abandoned&) {
    return;
  } catch (const std::exception& error) {
    ended.failure = error.what();
  }
  set_quiet(false);
  const std::lock_guard lock{mutex_};
  drained_.emplace_back(std::move(ended));
  wake_();
}

void Drain::run_rounds(std::unique_lock<std::mutex>& turn) {
  for (;;) {
    read_orders();
    const auto start_ns = settings_.clock();
    if (start_ns >= current_.deadline_ns()) return;
    const auto bytes_before = bytes_;
    if (drain_round(start_ns)) {
      muted_.clear();
      wake_();
    } else if (std::ranges::any_of(current_.readers, &RingReader::was_timed)) {
      // The owner sleeps on, until the blocks run out.
    } else if (bytes_ - bytes_before >= settings_.least_batch) {
      hand_over_block();
      wake_();
    } else {
      // Before Linux 6.1 a ring is "ready" with one event in it. Reading that would cause the next, so it waits for the
      // timed round, and more may gather.
      wait(turn, false, start_ns + 10'000'000);
      read_orders();  // That wait may have answered the doorbell.
    }
    wait(turn, true, quiet_ ? UINT64_MAX : due_ns_);
  }
}

// Returns whether it was a timed round, which leaves nothing behind and ends with a watermark.
bool Drain::drain_round(std::uint64_t start_ns) {
  for (RingReader* reader : current_.readers) reader->drain(*this, start_ns);
  if (start_ns < due_ns_) return false;
  if (current_.begun) run_timers(start_ns);
  hand_over_block();
  for (RingReader* reader : current_.readers) reader->flush(*this);
  if (current_.begun) hand_over(wire::Watermark{start_ns - std::min(start_ns, watermark_slack_ns)});
  due_ns_ = start_ns + interval_ns_;
  // A CPU that came online shows as a loss, and has new rings for the thread to wait on.
  set_quiet(current_.begun && bytes_ <= most_quiet_bytes && !lost_);
  bytes_ = 0;
  lost_ = false;
  return true;
}

// Rounds come a little late each time, which must not add up.
void Drain::run_timers(std::uint64_t start_ns) {
  for (std::size_t index = 0; index < timers_due_ns_.size(); ++index) {
    const auto& timer = settings_.timers[index];
    auto& due_ns = timers_due_ns_[index];
    if (start_ns < due_ns) continue;
    due_ns = start_ns - due_ns < timer.interval_ns ? due_ns + timer.interval_ns : start_ns + timer.interval_ns;
    timer.tick(*this, start_ns);
  }
}

void Drain::set_quiet(bool quiet) {
  quiet_ = quiet;
  const std::lock_guard lock{mutex_};
  owners_round_ns_ = quiet ? std::optional{due_ns_} : std::nullopt;
}

std::optional<std::chrono::milliseconds> Drain::round_due_in() {
  using namespace std::chrono;
  const std::lock_guard lock{mutex_};
  if (!owners_round_ns_) return std::nullopt;
  // If it is overdue, the thread is doing it.
  const auto now = settings_.clock();
  return *owners_round_ns_ > now ? ceil<milliseconds>(nanoseconds{*owners_round_ns_ - now}) : milliseconds{10};
}

void Drain::run_due_round(const Accept& accept) {
  const auto start_ns = settings_.clock();
  if (const std::lock_guard lock{mutex_}; start_ns < owners_round_ns_.value_or(UINT64_MAX)) return;
  // The thread may be waiting for us to give a block back, so we must not wait for it.
  const std::unique_lock turn{turn_mutex_, std::try_to_lock};
  if (!turn) return doorbell_.ring();
  read_orders();
  if (!quiet_ || start_ns >= current_.deadline_ns()) return;
  accept_ = &accept;
  try {
    drain_round(start_ns);
  } catch (...) {
    accept_ = nullptr;
    set_quiet(false);
    doorbell_.ring();
    throw;
  }
  accept_ = nullptr;
  if (!quiet_) doorbell_.ring();
}

void Drain::wait(std::unique_lock<std::mutex>& turn, bool on_rings, std::uint64_t until_ns) {
  until_ns = std::min(until_ns, current_.deadline_ns());
  if (settings_.clock() >= unmute_ns_) muted_.clear();
  if (!muted_.empty()) until_ns = std::min(until_ns, unmute_ns_);
  descriptors_.assign(1, doorbell_.descriptor());
  if (on_rings) {
    for (const RingReader* reader : current_.readers) reader->add_waits(descriptors_);
  }
  waits_.clear();
  for (const int descriptor : descriptors_) {
    if (std::ranges::find(muted_, descriptor) == muted_.end()) waits_.push_back({descriptor, POLLIN, 0});
  }
  turn.unlock();
  for (bool ready = false; !ready;) {
    const auto now = settings_.clock();
    if (now >= until_ns) break;
    const auto time_ms = std::min<std::uint64_t>((until_ns - now - 1) / 1'000'000 + 1, INT32_MAX);
    ::poll(waits_.data(), waits_.size(), static_cast<int>(time_ms));
    for (auto& wait : waits_) {
      // An offline CPU's ring, or that of a thread which has exited, would never let us sleep.
      if ((wait.revents & ~POLLIN) != 0) {
        muted_.push_back(std::exchange(wait.fd, -1));
        unmute_ns_ = now + longest_mute_ns;
        until_ns = std::min(until_ns, unmute_ns_);
      }
      ready = ready || wait.revents == POLLIN;
    }
  }
  if (waits_.front().revents != 0) doorbell_.answer();
  turn.lock();
}

// The thread waits for the owner to make it. The owner cannot wait for itself.
void Drain::make_room(std::unique_lock<std::mutex>& lock, const std::function<bool()>& has_room) {
  while (accept_ != nullptr && !has_room()) {
    lock.unlock();
    (*accept_)(take().value());
    lock.lock();
  }
  room_.wait(lock, [&] { return abandoned_ || has_room(); });
  if (abandoned_) throw Abandoned{};
}

std::span<std::uint8_t> Drain::reserve(const wire::Stream& stream, std::size_t size) {
  if (filling_ && (filling_->stream != stream || filling_->size + size > settings_.block_size)) {
    filling_->is_cut = filling_->stream == stream;
    hand_over_block();
  }
  if (!filling_) {
    std::unique_lock lock{mutex_};
    if (free_blocks_.size() < 2) wake_();
    make_room(lock, [this] { return !free_blocks_.empty(); });
    // The last one back is the first one out, so a quiet recording touches few.
    filling_ = std::move(free_blocks_.back());
    free_blocks_.pop_back();
    lock.unlock();
    filling_->memory.resize(settings_.block_size);
    filling_->size = 0;
    filling_->stacks_size.reset();
    filling_->is_cut = false;
  }
  filling_->stream = stream;
  return std::span{filling_->memory}.subspan(filling_->size, size);
}

void Drain::commit(std::size_t used) {
  filling_->size += used;
  bytes_ += used;
}

void Drain::add_block(const wire::Stream& stream, ByteView samples, ByteView stacks) {
  hand_over_block();
  const auto room = reserve(stream, samples.size() + stacks.size());
  std::copy(stacks.begin(), stacks.end(), std::copy(samples.begin(), samples.end(), room.begin()));
  filling_->size = samples.size();
  filling_->stacks_size = stacks.size();
  hand_over_block();
}

void Drain::lose(const wire::Loss& loss) {
  lost_ = true;
  hand_over(loss);
}

void Drain::hand_over_block() {
  if (!filling_ || filling_->size == 0) return;
  hand_over(std::move(*filling_));
  filling_.reset();
}

void Drain::hand_over(Drained item) {
  std::unique_lock lock{mutex_};
  if (drained_.size() >= most_drained_items) wake_();
  make_room(lock, [this] { return drained_.size() < most_drained_items; });
  drained_.push_back(std::move(item));
}

}  // namespace sonde
