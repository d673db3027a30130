#include "host/commands/report/huge_heap.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <initializer_list>

namespace sonde {

// glibc does the same under the tunable glibc.malloc.hugetlb, which only the environment can set.
void prefer_huge_heap() {
#ifdef __GLIBC__
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return;  // The room would count.
  }
  constexpr int room = 128 << 20;
  ::mallopt(M_TOP_PAD, room);
  ::mallopt(M_TRIM_THRESHOLD, 2 * room);
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);
  auto* start = static_cast<char*>(::sbrk(0));
  void* volatile block = std::malloc(1 << 20);  // It makes the heap grow, and must not be optimized away.
  ::mallopt(M_TOP_PAD, 128 << 10);              // Later growth asks for no more than it did.
  const auto* end = static_cast<char*>(::sbrk(0));
  start -= reinterpret_cast<std::uintptr_t>(start) % static_cast<std::uintptr_t>(::getpagesize());
  ::madvise(start, static_cast<std::size_t>(end - start), MADV_HUGEPAGE);
  std::free(block);
#endif
}

}  // namespace sonde
