#include "daemon/sources/perf/stack_extents.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <bit>

#include "common/base/text.hpp"
#include "daemon/sources/proc/proc_scan.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t youngest_thread_ns = 20'000'000;  // Most that are younger are gone by the time of a drain.
constexpr std::uint64_t extent_lasts_ns = 10'000'000'000;
constexpr std::uint64_t largest_guard = 1 << 20;  // The unused part of an allocator's arena is larger.
constexpr std::int64_t cost_of_a_call = 256;
constexpr std::uint64_t smallest_page = 4096;

// A read maps the kernel's one page of zeros wherever nothing was, and so takes no memory.
void fill_pages(std::int32_t tid, std::uint64_t start, std::uint64_t end) {
  std::array<iovec, 16> pages{};
  std::size_t count = 0;
  if (end > UINTPTR_MAX) return;  // A 64-bit process, and we are not.
  for (auto page = start; page < end && count < pages.size(); page += smallest_page) {
    pages[count++] = {std::bit_cast<void*>(static_cast<std::uintptr_t>(page)), 1};
  }
  std::array<char, 16> bytes{};
  const iovec into{bytes.data(), count};
  ::process_vm_readv(tid, &into, 1, pages.data(), count, 0);
}

}  // namespace

bool Credit::is_left_at(std::uint64_t time_ns) {
  constexpr unsigned tick_bits = 20;  // About a millisecond.
  constexpr std::uint64_t most_ticks = 1 << 20;
  if (const auto ticks = less_by(time_ns >> tick_bits, time_ns_ >> tick_bits); ticks != 0) {
    amount_ = std::min(most_, amount_ + (a_second_ * static_cast<std::int64_t>(std::min(ticks, most_ticks)) >> 10));
    time_ns_ = time_ns;
  }
  return amount_ > 0;
}

StackExtents::Extent StackExtents::extent_of(const Copy& copy) {
  using enum Thread::Kind;
  Thread& thread = threads_[static_cast<std::uint32_t>(copy.tid) % threads_.size()];
  if (thread.tid != copy.tid) thread = {.tid = copy.tid, .look_up_ns = copy.time_ns + youngest_thread_ns};
  if (copy.time_ns >= thread.look_up_ns && reading_.is_left_at(copy.time_ns)) {
    look_up(thread, copy.start);
    thread.look_up_ns = copy.time_ns + extent_lasts_ns;
  }
  if (thread.kind == unknown || copy.start < thread.start || copy.start >= thread.end) return {copy.size};

  const auto depth = thread.end - copy.start;
  const auto stop = copy.start + copy.size;
  if (copy.size < std::min<std::uint64_t>(depth, copy.room) && stop != thread.filled_page &&
      reading_.is_left_at(copy.time_ns)) {
    reading_.spend(cost_of_a_call);
    fill_pages(copy.tid, stop, std::min(thread.end, copy.start + copy.room));
    thread.filled_page = stop;
  }
  // The main stack may be that of another program by now, and little ever lies above it.
  return {thread.kind == guarded ? static_cast<std::size_t>(std::min<std::uint64_t>(copy.size, depth)) : copy.size,
          depth};
}

// A thread's stack is known by the guard below it. Others, such as Go's, lie among the heap.
void StackExtents::look_up(Thread& thread, std::uint64_t address) {
  using enum Thread::Kind;
  thread = {.tid = thread.tid};
  reading_.spend(cost_of_a_call);
  LineReader maps{proc_ + "/" + std::to_string(thread.tid) + "/maps"};
  std::string line_before;
  for (std::string lines; !(lines = maps.next_lines(4096)).empty();) {
    reading_.spend(static_cast<std::int64_t>(lines.size()));
    for (std::string_view rest = lines; !rest.empty();) {
      const auto line = take_until(rest, '\n');
      auto range = line.substr(0, line.find(' '));
      take_until(range, '-');
      if (parse_number<std::uint64_t>(range, 16).value_or(0) <= address) {
        line_before = line;
        continue;
      }
      const auto map = parse_maps_line(line);
      const auto below = parse_maps_line(line_before).value_or(wire::Mapping{});
      if (!map || map->start > address || map->shared || map->inode != 0) return;
      const bool has_guard =
          below.protection == 0 && below.end == map->start && below.end - below.start <= largest_guard;
      thread.kind = map->path == "[stack]" ? initial : has_guard ? guarded : unknown;
      thread.start = thread.kind == initial ? below.end : map->start;  // It grows down.
      thread.end = map->end;
      return;
    }
  }
}

}  // namespace sonde
