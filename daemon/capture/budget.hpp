#pragma once

#include <list>

#include "common/base/error.hpp"
#include "daemon/sources/source.hpp"

namespace sonde {

// The request is sound, and could be met if the daemon's other recordings ended.
struct NoRoom : SetupError {
  explicit NoRoom(const std::string& cause, bool by_offers = false)
      : SetupError{cause, "wait until that has ended"}, offers_suffice{by_offers} {}
  bool offers_suffice;  // It could if only those ended that have offered to give way.
};

// What one capture asks of the budget.
struct Demand {
  std::uint64_t cpus = 0;
  std::uint64_t page_size = 0;
  std::uint64_t asked_ring = 0;     // 0 leaves the choice to us.
  std::uint64_t rings = 0;          // A CPU.
  std::uint64_t kernel_memory = 0;  // Beside the rings.
  std::function<Footprint(const Allowance&)> fit;
  bool for_a_link = false;
  bool queue_shrinks = false;  // Its queue forgets the oldest to make room for another capture. Others keep all.
  std::string sizes_options = "--buffer";
  std::vector<Claim> claims{};
};

// What it gets.
struct Allotment {
  std::size_t block_size = 0;
  std::size_t blocks = 0;
  std::size_t page_ring = 0;
  std::size_t window = 0;   // For frames that were sent and are not yet acknowledged.
  std::uint64_t rings = 0;  // In the kernel.
  std::uint64_t fixed = 0;  // All but the queue.
  std::uint64_t least_queue = 0;
  std::uint64_t limit = 0;  // For all captures together, by what was free when this one began.

  std::uint64_t kernel_memory = 0;  // All that is taken at the start,
  std::uint64_t all_memory = 0;     // and the most that ever is.
  bool is_shrunk = false;           // For want of free memory.
};

// How --memory is shared between the kernel's rings and our own queues, for all captures at once. With all else that
// they take, they stay within half of what is free, both of all memory and of that which the kernel can use.
//
// A capture's rings and blocks are fixed when it starts. What they all leave is divided equally among their queues.
class Budget {
  struct Entry {
    Allotment allotment;
    bool queue_shrinks = false;
    std::vector<Claim> claims{};
    std::uint64_t queued = 0;
    bool offers_way = false;
  };

 public:
  static constexpr std::uint64_t smallest = 1 << 20;
  static constexpr std::uint64_t largest = 1 << 30;
  // An eighth of the device's memory, from 4 to 64 MiB.
  static std::uint64_t default_for_this_device();

  explicit Budget(std::uint64_t allowed) : allowed_{allowed} {}

  // One capture's part, until it is destroyed.
  class Share {
   public:
    Share(Budget& budget, std::list<Entry>::iterator entry) : budget_{budget}, entry_{entry} {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { budget_.entries_.erase(entry_); }

    const Allotment& allotment() const { return entry_->allotment; }
    // The size that its queue may have from now on, given what that holds.
    std::size_t queue_size(std::size_t queued);
    void offer_way(bool offers) { entry_->offers_way = offers; }
    // Only the queue and the window are left.
    void release_rings();

   private:
    Budget& budget_;
    std::list<Entry>::iterator entry_;
  };

  std::size_t captures() const { return entries_.size(); }
  // From a reading of now, what would be free without the captures' rings and queues, and back again. The kernel frees
  // with a delay, so a capture for which others are ended goes by the figure from before.
  FreeMemory without_captures(const FreeMemory& now) const;
  FreeMemory with_captures(const FreeMemory& without) const;
  // `free` is without the captures. Throws NoRoom, or SetupError if it would not fit alone either.
  std::unique_ptr<Share> admit(const Demand& demand, const FreeMemory& free);

 private:
  struct Taken {
    std::uint64_t rings = 0;
    std::uint64_t queued = 0;
    std::uint64_t kept = 0;  // What a newcomer cannot have.
    std::size_t captures = 0;
  };
  Taken taken(bool with_offering = true) const;
  // Why the demand cannot be met beside those captures. Empty if it can.
  std::string obstacle(const Demand& demand, const FreeMemory& free, bool with_offering) const;
  Allotment allot(const Demand& demand, const FreeMemory& free, const Taken& taken) const;

  std::uint64_t allowed_;
  std::list<Entry> entries_;
};

}  // namespace sonde
