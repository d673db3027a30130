#include "daemon/sources/ftrace/ring_naps.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "daemon/sources/clock.hpp"
#include "daemon/sources/cpu_list.hpp"

namespace sonde {

// A burst often has a second one behind it, so naps grow back by steps.
std::uint64_t NapLength::after(std::uint64_t time_ns, std::size_t pages) {
  const auto passed_ns = std::min(less_by(time_ns, std::exchange(drained_ns_, time_ns)), longest_ns);
  // A ring that was nearly full shows a writer that is faster than we thought.
  if (length_ns_ != 0 && pages > ring_pages_ / 4 * 3) fill_ns_ = std::min(fill_ns_, length_ns_) / 2;
  // The last page is only begun.
  const auto quarter_ns = pages > 1 ? passed_ns * ring_pages_ / 4 / (pages - 1) : longest_ns;
  length_ns_ = std::min({quarter_ns, fill_ns_, longest_ns, 2 * std::max({length_ns_, passed_ns, shortest_ns})});
  return length_ns_ >= shortest_ns ? length_ns_ : 0;
}

RingNaps::RingNaps(const std::vector<PageRing>& rings, std::size_t ring_pages, std::function<std::uint64_t()> fill_ns,
                   bool has_buffer_percent)
    : rings_{rings},
      ring_pages_{ring_pages},
      fill_ns_{std::move(fill_ns)},
      is_eager_{!has_buffer_percent},
      probes_left_{has_buffer_percent ? 3U : 0U} {}

void RingNaps::add_waits(std::vector<int>& descriptors) const {
  if (nap_end_ns_) return descriptors.push_back(timer_.descriptor());
  for (const auto& ring : rings_) descriptors.push_back(ring.descriptor());
}

void RingNaps::before_drain() {
  was_ready_ = probes_left_ != 0 && std::ranges::any_of(rings_, [](const PageRing& ring) {
                 pollfd wait{ring.descriptor(), POLLIN, 0};
                 return ::poll(&wait, 1, 0) == 1 && wait.revents == POLLIN;
               });
}

void RingNaps::after_drain(std::uint64_t start_ns, std::size_t pages) {
  // The first event may come between the probe and the read, so one probe does not clear a kernel.
  if (probes_left_ != 0 && pages != 0 && pages < ring_pages_ / 16) {
    is_eager_ = was_ready_;
    probes_left_ = is_eager_ ? 0 : probes_left_ - 1;
  }
  if (!is_eager_) return;
  was_timed_ = start_ns >= nap_end_ns_.value_or(UINT64_MAX);
  if (!length_) length_.emplace(ring_pages_, fill_ns_());
  const auto length_ns = length_->after(start_ns, pages);
  // While nothing happens, the first event is the better alarm. A thread that waits for the timer still gets it.
  const bool is_silent = pages == 0 && (was_timed_ || !nap_end_ns_);
  nap_end_ns_.reset();
  if (length_ns != 0 && !is_silent) set_timer(start_ns, length_ns);
}

// Without a timer, we only wake more often.
void RingNaps::set_timer(std::uint64_t start_ns, std::uint64_t length_ns) {
  if (!timer_) timer_ = File{::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)};
  const auto left_ns = less_by(start_ns + length_ns, now_ns()) + 1;  // 0 would switch it off.
  itimerspec time{};
  time.it_value.tv_sec = static_cast<time_t>(left_ns / 1'000'000'000);
  time.it_value.tv_nsec = static_cast<long>(left_ns % 1'000'000'000);
  if (::timerfd_settime(timer_.descriptor(), 0, &time, nullptr) == 0) nap_end_ns_ = start_ns + length_ns;
}

// The yardstick is the time in which the kernel prints a ring's statistics: its own code, as events are, and too long
// for the cost of a system call to matter. On ARM32, a storm of traced system calls writes 60 words meanwhile.
std::uint64_t fastest_event_rate(const TraceFolder& buffer) {
  constexpr std::uint64_t words_meanwhile = 96;
  const File stats = File::try_open(buffer.path("per_cpu/cpu0/stats"), O_RDONLY);
  const auto layout = parse_header_page(buffer.try_read("events/header_page").value_or(""));
  // Before and after, since our own work may raise the clock or move us.
  const auto headroom_now = [] { return speed_headroom_percent(static_cast<std::uint32_t>(::sched_getcpu())); };
  const auto first_headroom = headroom_now();
  std::array<char, 512> text{};
  std::int64_t least_ns = INT32_MAX;
  for (int tries = 0; tries < 12 && least_ns > 0; ++tries) {
    const auto start_ns = monotonic_ns();
    const bool is_read = ::pread(stats.descriptor(), text.data(), text.size(), 0) > 0;
    least_ns = is_read ? std::min(least_ns, monotonic_ns() - start_ns) : 0;
  }
  if (least_ns <= 0 || !layout) return 0;
  const auto word_size = static_cast<std::uint64_t>(layout->word_size);
  const auto rate = words_meanwhile * word_size * 1'000'000'000 / static_cast<std::uint64_t>(least_ns);
  return rate / 100 * std::max(first_headroom, headroom_now());
}

}  // namespace sonde
