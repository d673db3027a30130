#include "daemon/sources/free_memory.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <cerrno>
#include <utility>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "daemon/sources/line_reader.hpp"
#include "daemon/sources/storage.hpp"

namespace sonde {
namespace {

std::uint64_t count_in(std::string_view word) { return parse_number<std::uint64_t>(word).value_or(0); }
std::uint64_t system_page_size() { return static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE)); }

// In pages.
struct Zone {
  bool serves_kernel = false;
  bool has_cma = false;
  std::uint64_t free = 0;
  std::uint64_t free_cma = 0;
  std::uint64_t cache = 0;
  std::uint64_t dirty = 0;
  std::uint64_t reserve = 0;
  std::uint64_t lowest_watermark = 0;
  std::uint64_t managed = 0;

  // The second name of each pair is from before Linux 4.8.
  void note(std::string_view name, std::string_view rest) {
    if (name == "protection:") {
      std::uint64_t most = 0;
      for (auto list = rest.substr(rest.find('(') + 1); !list.empty();) {
        auto item = take_until(list, ',');
        most = std::max(most, count_in(trim(take_until(item, ')'))));
      }
      reserve += most;
      return;
    }
    const auto pages = count_in(take_word(rest));
    if (name == "high") reserve += pages;
    if (name == "min") lowest_watermark = pages;
    if (name == "managed") managed = pages;
    if (name == "nr_free_cma") free_cma = pages;
    if (name == "nr_free_cma" || name == "cma") has_cma = has_cma || pages != 0;
    if (name == "nr_zone_active_file" || name == "nr_active_file") cache += pages;
    if (name == "nr_zone_inactive_file" || name == "nr_inactive_file") cache += pages;
    if (name == "nr_zone_write_pending" || name == "nr_dirty") dirty = pages;
  }

  // Against fragmentation, any allocation can raise the watermarks by a whole page block (boost_watermark). A device
  // with less than that to spare may lose a program before kswapd lowers them. One that is in force is in them already.
  std::uint64_t coming_boost(std::uint64_t block_pages) const {
    return lowest_watermark < block_pages && managed / 4 >= block_pages ? block_pages : 0;
  }
};

std::vector<Zone> zones_in(std::string_view zoneinfo) {
  std::vector<Zone> zones;
  bool in_zone = false;  // A node's statistics stand between its first zone's heading and that zone's own.
  while (!zoneinfo.empty()) {
    auto line = take_until(zoneinfo, '\n');
    const auto name = take_word(line);
    if (name == "Node") {
      zones.push_back({.serves_kernel = !line.ends_with("HighMem") && !line.ends_with("Movable")});
      in_zone = false;
    } else if (name == "pages" && !zones.empty() && take_word(line) == "free") {
      zones.back().free = count_in(take_word(line));
      in_zone = true;
    } else if (in_zone) {
      zones.back().note(name, line);
    }
  }
  return zones;
}

// In pages. A page block is no larger than the largest order, and each order has a column after "Node 0, zone DMA".
std::uint64_t boost_step() {
  if (count_in(trim(read_file("/proc/sys/vm/watermark_boost_factor").value_or(""))) == 0) return 0;
  const auto table = read_file("/proc/buddyinfo").value_or("");
  std::string_view rest = table;
  unsigned words = 0;
  for (auto line = take_until(rest, '\n'); !take_word(line).empty();) ++words;
  return words > 4 && words < 32 ? std::uint64_t{1} << (words - 5) : 0;
}

std::uint64_t unused_pages() {
  struct sysinfo system {};
  ::sysinfo(&system);
  return std::uint64_t{system.freeram} * system.mem_unit / system_page_size();
}

}  // namespace

FreeMemory parse_free_memory(std::string_view zoneinfo, std::string_view meminfo, std::uint64_t page_size,
                             std::uint64_t boost_pages) {
  const auto pages = [&](std::string_view name) {
    auto value = value_in(meminfo, name);
    return count_in(take_word(value)) * 1024 / page_size;
  };
  // Nothing tells where the cache lies, so the CMA area is taken to hold as much of it as of all that is in use.
  const auto used = std::max<std::uint64_t>(less_by(pages("MemTotal"), pages("MemFree")), 1);
  const auto cma_percent = std::min(less_by(pages("CmaTotal"), pages("CmaFree")), used) * 100 / used;
  const auto zones = zones_in(zoneinfo);
  const auto pages_of = [&](bool for_kernel) {
    const auto counts = [&](const Zone& zone) { return zone.serves_kernel || !for_kernel; };
    const bool cma_is_elsewhere = std::ranges::any_of(zones, [&](auto& zone) { return zone.has_cma && !counts(zone); });
    std::uint64_t sum = 0;
    std::uint64_t cache = 0;
    for (const Zone& zone : zones) {
      if (!counts(zone)) continue;
      const auto clean = less_by(zone.cache, zone.dirty);
      sum += less_by(less_by(zone.free, for_kernel ? zone.free_cma : 0) + clean,
                     zone.reserve + zone.coming_boost(boost_pages));
      cache += clean;
    }
    // "Mapped" also counts shared memory, which is no part of the cache.
    const auto mapped =
        std::clamp(less_by(pages("Mapped"), pages("Shmem")), std::min(pages("Mapped"), cache / 4), cache);
    return less_by(sum, mapped + (for_kernel && !cma_is_elsewhere ? (cache - mapped) * cma_percent / 100 : 0));
  };
  const auto total = pages_of(false);
  return {total * page_size, std::min(total, pages_of(true)) * page_size};
}

FreeMemory read_free_memory() {
  const auto zoneinfo = read_file("/proc/zoneinfo");
  if (!zoneinfo) throw SetupError{"cannot read /proc/zoneinfo: " + error_text(errno), "mount procfs at /proc"};
  return parse_free_memory(*zoneinfo, read_file("/proc/meminfo").value_or(""), system_page_size(), boost_step());
}

std::optional<std::uint64_t> room_for_files_at(std::string path) {
  if (!storage_at(std::move(path)).in_ram) return std::nullopt;
  return std::max<std::uint64_t>(read_free_memory().total / 4, 64 * 1024);
}

void return_free_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

// Under systemd the file is read-only, and the unit has done the same.
void offer_to_oom_killer() {
  const File file = File::try_open("/proc/self/oom_score_adj", O_WRONLY);
  if (file) static_cast<void>(file.write_all(as_bytes("1000")));
}

MemoryWatch::MemoryWatch(const FreeMemory& free, std::uint64_t held, std::function<FreeMemory()> read)
    : read_{std::move(read)}, held_{held}, floor_{std::min<std::uint64_t>(free.total / 8, 8 << 20)} {
  note_plenty(free, unused_pages());
}

void MemoryWatch::note_plenty(const FreeMemory& now, std::uint64_t unused) {
  const auto spare = less_by(now.for_kernel, floor_ + held_) / 4 / system_page_size();
  plenty_pages_ = spare == 0 ? UINT64_MAX : less_by(unused, spare);
}

// While memory is plenty, most looks cost one system call. That cannot see a program grow at the cache's expense.
bool MemoryWatch::is_short() {
  constexpr unsigned looks_a_reading = 8;
  const auto unused = unused_pages();
  if (++looks_ % looks_a_reading != 0 && unused > plenty_pages_) return false;
  const auto now = read_();
  note_plenty(now, unused);
  return is_short(now);
}

// Memory that falls fast will be gone before the next look, but giving way is of use only for as much as we hold.
bool MemoryWatch::is_short(const FreeMemory& now) {
  const auto fall = less_by(std::exchange(last_total_, now.total), now.total);
  return now.total <= floor_ + std::min(fall, held_) || now.for_kernel == 0;
}

}  // namespace sonde
