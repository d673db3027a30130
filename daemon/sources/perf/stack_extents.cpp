#include "daemon/sources/perf/stack_extents.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <system_error>
#include <thread>
#include <vector>

#include "common/base/text.hpp"
#include "daemon/sources/proc/proc_scan.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t youngest_thread_ns = 50'000'000;  // Most that are younger are gone by the time of a drain.
constexpr std::uint64_t extent_lasts_ns = 10'000'000'000;
constexpr std::uint64_t extent_lasts_ns_a_byte = 500'000;  // Of the maps that were read for it.
constexpr std::uint64_t largest_guard = 1 << 20;           // The unused part of an allocator's arena is larger.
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

// A fault can wait for swap, or for ever for a process that handles its own (userfaultfd). So it is left to a thread
// that nobody waits for, and to one at a time.
bool start_filling(std::int32_t tid, std::uint64_t start, std::uint64_t end) {
  static std::atomic<bool> is_busy;
  if (is_busy.exchange(true)) return false;
  try {
    std::thread{[=] {
      fill_pages(tid, start, end);
      is_busy = false;
    }}.detach();
    return true;
  } catch (const std::system_error&) {
    is_busy = false;
    return false;
  }
}

}  // namespace

bool Credit::is_left_at(std::uint64_t time_ns) {
  constexpr unsigned tick_bits = 27;  // About an eighth of a second.
  constexpr std::uint64_t most_ticks = 1 << 20;
  if (const auto ticks = less_by(time_ns >> tick_bits, time_ns_ >> tick_bits); ticks != 0) {
    amount_ = std::min(most_, amount_ + a_second_ * static_cast<std::int64_t>(std::min(ticks, most_ticks)) / 8);
    time_ns_ = time_ns;
  }
  return amount_ > 0;
}

StackExtents::Thread& StackExtents::thread_of(const Copy& copy) {
  constexpr std::size_t places = 4;
  Thread* oldest = nullptr;
  for (std::size_t step = 0; step < places; ++step) {
    Thread& thread = threads_[(static_cast<std::uint32_t>(copy.tid) + step) % threads_.size()];
    if (thread.tid == copy.tid && thread.pid == copy.pid) return thread;
    if (oldest == nullptr || thread.sampled_ns < oldest->sampled_ns) oldest = &thread;
  }
  return *oldest = {.pid = copy.pid, .tid = copy.tid, .look_up_ns = copy.time_ns + youngest_thread_ns};
}

StackExtents::Extent StackExtents::extent_of(const Copy& copy) {
  using enum Thread::Kind;
  Thread& thread = thread_of(copy);
  thread.sampled_ns = copy.time_ns;
  thread.stack_pointer = copy.start;
  if (copy.time_ns >= thread.look_up_ns && reading_.is_left_at(copy.time_ns)) look_up(copy);
  if (thread.kind == unknown || copy.start < thread.start || copy.start >= thread.end) return {copy.size};

  const auto depth = thread.end - copy.start;
  const auto stop = copy.start + copy.size;
  if (copy.size < std::min<std::uint64_t>(depth, copy.room) && stop != thread.filled_page &&
      filling_.is_left_at(copy.time_ns) &&
      start_filling(copy.tid, stop, std::min(thread.end, copy.start + copy.room))) {
    filling_.spend(1);
    thread.filled_page = stop;
  }
  // The main stack may be that of another program by now, and little ever lies above it.
  return {thread.kind == guarded ? static_cast<std::size_t>(std::min<std::uint64_t>(copy.size, depth)) : copy.size,
          depth};
}

// A thread's stack is known by the guard below it. Others, such as Go's, lie among the heap.
void StackExtents::look_up(const Copy& copy) {
  using enum Thread::Kind;
  std::vector<Thread*> threads;
  for (Thread& thread : threads_) {
    if (thread.pid != copy.pid) continue;
    threads.push_back(&thread);
    thread.kind = unknown;
    thread.filled_page = 0;
  }
  std::ranges::sort(threads, {}, &Thread::stack_pointer);
  auto next = threads.begin();
  std::uint64_t size = 0;
  LineReader maps{proc_ + "/" + std::to_string(copy.tid) + "/maps"};
  std::string line_before;
  for (std::string lines; next != threads.end() && !(lines = maps.next_lines(4096)).empty(); size += lines.size()) {
    for (std::string_view rest = lines; !rest.empty();) {
      const auto line = take_until(rest, '\n');
      auto range = line.substr(0, line.find(' '));
      take_until(range, '-');
      const auto end = parse_number<std::uint64_t>(range, 16).value_or(0);
      for (; next != threads.end() && (*next)->stack_pointer < end; ++next) {
        Thread& thread = **next;
        const auto map = parse_maps_line(line);
        const auto below = parse_maps_line(line_before).value_or(wire::Mapping{});
        if (!map || map->start > thread.stack_pointer || map->shared || map->inode != 0) continue;
        const bool has_guard =
            below.protection == 0 && below.end == map->start && below.end - below.start <= largest_guard;
        thread.kind = map->path == "[stack]" ? initial : has_guard ? guarded : unknown;
        thread.start = thread.kind == initial ? below.end : map->start;  // It grows down.
        thread.end = end;
      }
      line_before = line;
    }
  }
  reading_.spend(cost_of_a_call + static_cast<std::int64_t>(size));
  for (Thread* thread : threads) thread->look_up_ns = copy.time_ns + extent_lasts_ns + size * extent_lasts_ns_a_byte;
}

}  // namespace sonde
