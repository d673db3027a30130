#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace sonde {

// What can be had without waking the OOM killer or paging programs out: free pages above the kernel's watermarks, and
// clean page cache that nobody maps. MemAvailable also counts slab that tracefs pins, and pages that only programs
// can use.
struct FreeMemory {
  std::uint64_t total = 0;
  std::uint64_t for_kernel = 0;  // The part that can hold rings and slab: neither CMA, nor high or movable memory.
};

// Never below 0.
constexpr std::uint64_t less_by(std::uint64_t amount, std::uint64_t part) { return amount - std::min(amount, part); }

// From the texts of /proc/zoneinfo and /proc/meminfo. The kernel may raise a zone's watermarks by `boost_pages`.
FreeMemory parse_free_memory(std::string_view zoneinfo, std::string_view meminfo, std::uint64_t page_size,
                             std::uint64_t boost_pages = 0);
FreeMemory read_free_memory();

// A quarter of what is free, if files at this path, which need not exist yet, would lie in RAM.
std::optional<std::uint64_t> room_for_files_at(std::string path);

// glibc would keep what we have freed. Other C libraries give it back by themselves.
void return_free_memory();

// Makes us the OOM killer's first choice. Children that are born later inherit that.
void offer_to_oom_killer();

// Tells when the device is about to need what a recording holds.
class MemoryWatch {
 public:
  // The recording may take `held` of what was `free` before it.
  MemoryWatch(const FreeMemory& free, std::uint64_t held, std::function<FreeMemory()> read = read_free_memory);

  bool is_short();
  // The same, for a reading that is at hand.
  bool is_short(const FreeMemory& now);

 private:
  void note_plenty(const FreeMemory& now, std::uint64_t unused);

  std::function<FreeMemory()> read_;
  std::uint64_t held_;
  std::uint64_t floor_;
  std::uint64_t last_total_ = 0;
  unsigned looks_ = 0;
  std::uint64_t plenty_pages_ = UINT64_MAX;  // While more pages than this are unused, there is no need to read.
};

}  // namespace sonde
