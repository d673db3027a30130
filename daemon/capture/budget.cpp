#include "daemon/capture/budget.hpp"

#include <unistd.h>

#include <algorithm>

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

Budget::Taken Budget::taken(bool with_offering) const {
  Taken sum;
  for (const auto& entry : entries_) {
    if (entry.offers_way && !with_offering) continue;
    const auto& sizes = entry.allotment;
    ++sum.captures;
    sum.rings += sizes.rings;
    sum.queued += entry.queued;
    sum.kept += sizes.fixed + std::max(entry.queue_shrinks ? 0 : entry.queued, sizes.least_queue);
  }
  return sum;
}

// Only rings and queues: all else is an estimate from above.
FreeMemory Budget::without_captures(const FreeMemory& now) const {
  const auto sum = taken();
  return {now.total + sum.rings + sum.queued, now.for_kernel + sum.rings};
}

FreeMemory Budget::with_captures(const FreeMemory& without) const {
  const auto sum = taken();
  return {less_by(without.total, sum.rings + sum.queued), less_by(without.for_kernel, sum.rings)};
}

std::unique_ptr<Budget::Share> Budget::admit(const Demand& demand, const FreeMemory& free) {
  allot(demand, free, {});
  if (const auto cause = obstacle(demand, free, true); !cause.empty()) {
    const auto lasting = obstacle(demand, free, false);
    throw NoRoom{lasting.empty() ? cause : lasting, lasting.empty()};
  }
  const Entry entry{allot(demand, free, taken()), demand.queue_shrinks, demand.claims};
  return std::make_unique<Share>(*this, entries_.insert(entries_.end(), entry));
}

std::string Budget::obstacle(const Demand& demand, const FreeMemory& free, bool with_offering) const {
  for (const auto& entry : entries_) {
    if (entry.offers_way && !with_offering) continue;
    const auto clash = std::ranges::find_first_of(demand.claims, entry.claims, &Claim::clashes_with);
    if (clash != demand.claims.end()) return "another recording has " + clash->name;
  }
  try {
    allot(demand, free, taken(with_offering));
    return "";
  } catch (const SetupError&) {
    return "another recording holds the memory that this one needs: " + size_text(taken(with_offering).kept) +
           " are taken, and sonded's --memory is " + size_text(allowed_);
  }
}

Allotment Budget::allot(const Demand& demand, const FreeMemory& free, const Taken& taken) const {
  Allotment sizes;
  const auto other = demand.kernel_memory + kernel_base;
  sizes.limit = std::min(allowed_, less_by(free.total / 2, other + own_base));
  const auto memory = less_by(sizes.limit, taken.kept);
  const auto kernel_limit = less_by(free.for_kernel / 2, taken.rings);
  // Where the kernel has little, rings take less: a burst of unmovable pages can raise its watermarks by megabytes.
  const auto kernel_room = less_by(kernel_limit, other);
  const auto kernel_ring_room = std::max(kernel_room / 2, std::min(kernel_room / 4 * 3, 1024 * kib));
  sizes.is_shrunk = sizes.limit < allowed_ || kernel_ring_room < allowed_ / 2;
  // Left to us, the first capture's rings take up to half, and a later one's a quarter of the rest, so that there is
  // room for more. Sizes are in bytes, so that large pages do not multiply them.
  const auto ring_room = std::min(memory / (taken.captures == 0 ? 2 : 4), kernel_ring_room);
  const auto ring = ring_room / demand.cpus / std::max<std::uint64_t>(demand.rings, 1);
  const auto footprint =
      demand.fit({memory, ring, std::min(demand.asked_ring, largest), demand.cpus, demand.page_size});

  sizes.rings = footprint.rings;
  sizes.page_ring = footprint.page_ring;
  sizes.block_size = std::max(footprint.block_size, static_cast<std::size_t>(std::max(64 * kib, demand.page_size)));
  sizes.blocks = static_cast<std::size_t>(std::clamp<std::uint64_t>(memory / 16 / sizes.block_size, 2, 4));
  sizes.fixed = footprint.rings + footprint.own + sizes.blocks * sizes.block_size;
  const auto least = sizes.fixed + 3 * sizes.block_size;
  const auto smaller = "a smaller " + demand.sizes_options;
  if (least > allowed_) {
    throw SetupError{"the rings of " + std::to_string(demand.cpus) + " CPUs and the queues need " + size_text(least) +
                         ", more than sonded's budget of " + size_text(allowed_),
                     "ask for " + smaller + ", or start sonded with a larger --memory"};
  }
  sizes.kernel_memory = other + sizes.rings + sizes.rings / 32;  // The kernel keeps a structure for each page.
  if (least > memory || sizes.kernel_memory > kernel_limit) {
    throw SetupError{"this recording needs " + size_text(other + own_base + least) + ", " +
                         size_text(sizes.kernel_memory) +
                         " of it in the kernel, and may take half of what is free: the device has " +
                         size_text(free.total) + ", " + size_text(free.for_kernel) + " of it for the kernel",
                     "free some memory" + (demand.asked_ring != 0 ? ", or ask for " + smaller : "")};
  }
  sizes.all_memory = other + own_base + sizes.limit;
  const auto for_queues = std::max<std::uint64_t>((memory - sizes.fixed) / (taken.captures + 1), 3 * sizes.block_size);
  if (demand.for_a_link) sizes.window = static_cast<std::size_t>(std::min(for_queues / 4, 4096 * kib));
  sizes.least_queue = std::min<std::uint64_t>(3 * sizes.block_size, for_queues - sizes.window);
  sizes.fixed += sizes.window;
  return sizes;
}

// A queue that is above its part keeps what it has, and the others get less until it has shrunk.
std::size_t Budget::Share::queue_size(std::size_t queued) {
  entry_->queued = queued;
  auto limit = budget_.allowed_;
  std::uint64_t fixed = 0;
  std::uint64_t others = 0;
  for (const auto& entry : budget_.entries_) {
    limit = std::min(limit, entry.allotment.limit);
    fixed += entry.allotment.fixed + entry.allotment.least_queue;
    if (&entry != &*entry_) others += less_by(entry.queued, entry.allotment.least_queue);
  }
  const auto spare = less_by(limit, fixed);
  return static_cast<std::size_t>(allotment().least_queue +
                                  std::min(spare / budget_.captures(), less_by(spare, others)));
}

void Budget::Share::release_rings() {
  entry_->claims.clear();
  entry_->allotment.rings = 0;
  entry_->allotment.fixed = entry_->allotment.window;
}

}  // namespace sonde
