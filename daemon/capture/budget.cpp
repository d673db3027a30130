#include "daemon/capture/budget.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "common/base/error.hpp"
#include "common/options/values.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t kib = 1024;
// Beside rings and queues: compressors, TLS, symbols on their way and thread stacks; sockets, page tables and files.
constexpr std::uint64_t own_base = 3072 * kib;
constexpr std::uint64_t kernel_base = 256 * kib;

}  // namespace

std::uint64_t Budget::default_for_this_device() {
  const auto memory =
      static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  return std::clamp(memory / 8, 4 * smallest, 64 * smallest);
}

Budget::Budget(std::uint64_t allowed, const Needs& needs, const FreeMemory& free) {
  const auto other = needs.other_kernel_memory + kernel_base;
  const auto memory = std::min(allowed, less_by(free.total / 2, other + own_base));
  const auto kernel_room = less_by(free.for_kernel / 2, other);
  const std::uint64_t page = needs.page_size;
  // A perf ring is a power of two pages. Two small pages hold the largest record.
  const auto perf_ring = [&](std::uint64_t wanted) { return std::max({std::bit_floor(wanted), page, 8 * kib}); };
  // Left to us, the rings take up to half. Sizes are in bytes, so that large pages do not multiply them.
  // Where the kernel has little, they take less: a burst of unmovable pages can raise its watermarks by megabytes.
  const auto ring_room = std::min(memory / 2, std::max(kernel_room / 2, std::min(kernel_room / 4 * 3, 1024 * kib)));
  is_shrunk = memory < allowed || ring_room < allowed / 2;
  const auto share = ring_room / needs.cpus / (needs.trace_buffers + needs.plain_counters + needs.stack_counters + 1);
  const std::size_t task_rings = needs.resumes ? 2 : 1;
  const auto asked = std::min(needs.ring_size, largest);
  trace_ring = static_cast<std::size_t>(std::max(asked != 0 ? asked : std::min(share, 2048 * kib), page));
  sample_ring = static_cast<std::size_t>(perf_ring(asked != 0 ? asked : std::min(share, 512 * kib)));
  task_ring = static_cast<std::size_t>(perf_ring(std::min(share / task_rings, 128 * kib)));
  least_batch = static_cast<std::size_t>(std::clamp<std::uint64_t>(trace_ring / 8, kib, 16 * kib));
  block_size = static_cast<std::size_t>(std::max(64 * kib, page));
  std::uint64_t stack_packer = 0;
  if (needs.stack_counters != 0) {
    // The kernel gives a copy its whole size in the ring, however little of it is used.
    const std::uint64_t sample = needs.stacks.largest_sample();
    const auto wanted = asked != 0 ? asked : std::min(share, std::clamp(512 * sample, 512 * kib, 8192 * kib));
    stack_ring = static_cast<std::size_t>(perf_ring(std::max(wanted, std::bit_ceil(3 * sample))));
    const auto slot_size = needs.stacks.slot_memory();
    stack_slots =
        static_cast<std::size_t>(std::clamp<std::uint64_t>(share / 4 / slot_size, 2, wire::StackShape::most_slots));
    block_size = std::max(block_size, needs.stacks.block_size());
    stack_packer = stack_slots * slot_size + needs.stacks.block_size() + sample;
  }
  blocks = static_cast<std::size_t>(std::clamp<std::uint64_t>(memory / 16 / block_size, 2, 4));

  // ftrace takes a size without its pages' headers and rounds it up, to two pages at least (ring_buffer_resize).
  const auto page_payload = page - 16;
  const auto trace_pages = std::max<std::uint64_t>((trace_ring + page_payload - 1) / page_payload, 2);
  // It adds a page for the reader and one for each open pipe; perf adds a control page.
  const std::uint64_t rings =
      needs.cpus * (needs.trace_buffers * (trace_pages + 2) * page + needs.plain_counters * (sample_ring + page) +
                    needs.stack_counters * (stack_ring + page) + task_rings * (task_ring + page));
  const auto fixed =
      rings + needs.cpus * needs.stack_counters * stack_packer + blocks * block_size + needs.stacks.masking_memory();
  const auto least = fixed + 3 * block_size;
  const auto smaller = std::string{"a smaller --buffer"} + (needs.stack_counters != 0 ? " or --stack-size" : "");
  if (least > allowed) {
    throw SetupError{"the rings of " + std::to_string(needs.cpus) + " CPUs and the queues need " + size_text(least) +
                         ", more than sonded's budget of " + size_text(allowed),
                     "ask for " + smaller + ", or start sonded with a larger --memory"};
  }
  kernel_memory = other + rings + rings / 32;  // The kernel keeps a structure for each page.
  if (least > memory || kernel_memory > free.for_kernel / 2) {
    throw SetupError{"this recording needs " + size_text(other + own_base + least) + ", " + size_text(kernel_memory) +
                         " of it in the kernel, and may take half of what is free: the device has " +
                         size_text(free.total) + ", " + size_text(free.for_kernel) + " of it for the kernel",
                     "free some memory" + (asked != 0 ? ", or ask for " + smaller : "")};
  }
  all_memory = other + own_base + memory;
  if (needs.for_a_link) window = static_cast<std::size_t>(std::min((memory - fixed) / 4, 4096 * kib));
  spool = static_cast<std::size_t>(memory - fixed) - window;
}

}  // namespace sonde
