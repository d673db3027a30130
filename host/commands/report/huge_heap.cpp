#include "host/commands/report/huge_heap.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

namespace sonde {

// glibc does the same under the tunable glibc.malloc.hugetlb, which only the environment can set.
void prefer_huge_heap() {
#ifdef __GLIBC__
  ::mallopt(M_TOP_PAD, 128 << 20);
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);
  auto* start = static_cast<char*>(::sbrk(0));
  void* volatile block = std::malloc(1 << 20);  // It makes the heap grow, and must not be optimized away.
  const auto* end = static_cast<char*>(::sbrk(0));
  start -= reinterpret_cast<std::uintptr_t>(start) % static_cast<std::uintptr_t>(::getpagesize());
  ::madvise(start, static_cast<std::size_t>(end - start), MADV_HUGEPAGE);
  std::free(block);
#endif
}

}  // namespace sonde
