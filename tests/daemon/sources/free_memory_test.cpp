#include "daemon/sources/free_memory.hpp"

#include <catch2/catch.hpp>

namespace sonde {
namespace {

constexpr std::uint64_t one_mib = 1 << 20;
constexpr std::uint64_t small_page = 4096;

TEST_CASE("free memory leaves out the watermarks, and the kernel's part leaves out CMA") {
  // From an idle 64 MB ARM32 guest with Linux 6.1, whose MemAvailable was 29,096 kB.
  const auto free = parse_free_memory(R"(Node 0, zone      DMA
  per-node stats
      nr_inactive_file 900
  pages free     6824
        boost    2048
        min      2253
        low      2304
        high     2355
        cma      4096
        protection: (0, 0, 0, 0)
      nr_zone_inactive_file 0
      nr_free_cma  3684
  pagesets
              high:  128
Node 0, zone  HighMem
  pages free     0
        high     32
)",
                                      "Mapped: 2036 kB\nCmaTotal: 16384 kB\nCmaFree: 14736 kB\n", small_page);
  CHECK(free.total == (6824 - 2355) * small_page);
  CHECK(free.for_kernel == (6824 - 3684 - 2355) * small_page);
}

TEST_CASE("clean page cache counts unless it is mapped, and high memory is not the kernel's") {
  // As before Linux 4.8.
  const auto free = parse_free_memory(R"(Node 0, zone   Normal
  pages free     1000
        high     900
    nr_inactive_file 3000
    nr_active_file 2000
    nr_dirty     500
        protection: (0, 40, 70)
Node 0, zone  HighMem
  pages free     8000
        high     100
    nr_active_file 1000
)",
                                      "Mapped: 1200 kB\n", small_page);
  CHECK(free.for_kernel == (1000 + 4500 - 970 - 300) * small_page);
  CHECK(free.total == free.for_kernel + 8900 * small_page);
}

TEST_CASE("room is left for the kernel to raise its watermarks, unless it has") {
  const auto free_pages = [](const std::string& marks) {
    return parse_free_memory("Node 0, zone DMA\n pages free 4000\n" + marks, "", 1, 2048).total;
  };
  CHECK(free_pages("min 486\n high 728\n managed 60235\n") == 4000 - 728 - 2048);
  CHECK(free_pages("min 2534\n high 2776\n managed 60235\n") == 4000 - 728 - 2048);
  CHECK(free_pages("min 486\n high 728\n managed 8000\n") == 4000 - 728);  // Too small a zone is never boosted.
}

TEST_CASE("a CMA area that is in use, and shared memory, do not hide the cache") {
  const auto free = parse_free_memory("Node 0, zone DMA\n pages free 500\n high 500\n nr_zone_active_file 40000\n",
                                      "MemTotal: 514000 kB\nMemFree: 2000 kB\nMapped: 160000 kB\nShmem: 100000 "
                                      "kB\nCmaTotal: 256000 kB\nCmaFree: 0 kB\n",
                                      small_page);
  CHECK(free.total == 25000 * small_page);
  CHECK(free.for_kernel == 12500 * small_page);
}

TEST_CASE("a recording gives way when little is left, or when the next fall would take it") {
  MemoryWatch watch{{160 * one_mib, 160 * one_mib}, 30 * one_mib};
  const auto is_short = [&](std::uint64_t mib) { return watch.is_short({mib * one_mib, mib * one_mib}); };
  CHECK_FALSE(is_short(130));
  CHECK_FALSE(is_short(40));  // A large program has started, and there is still more than we hold.
  CHECK_FALSE(is_short(30));
  CHECK(is_short(18));
  CHECK_FALSE(is_short(17));
  CHECK(is_short(8));
  CHECK(watch.is_short({100 * one_mib, 0}));
}

}  // namespace
}  // namespace sonde
