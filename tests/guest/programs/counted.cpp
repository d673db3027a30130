// Loads with a known number of events. Each prints "ready", and stops itself before and after its work.
//   counted pages N   first writes to N pages, in touch_pages; "ready" is followed by their address and size
//   counted loops N   on arm64, runs a loop of two instructions N times, in count_down
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

extern "C" [[gnu::noinline]] void touch_pages(volatile char* pages, size_t count, size_t page_size) {
  for (size_t i = 0; i < count; ++i) pages[i * page_size + 8] = 1;
}

extern "C" [[gnu::noinline]] void count_down([[maybe_unused]] size_t count) {
#if defined(__aarch64__)
  asm volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(count) : : "cc");
#else
  std::abort();
#endif
}

int main(int argc, char** argv) {
  const std::string_view mode = argc == 3 ? argv[1] : "";
  if (mode != "pages" && mode != "loops") {
    std::fputs("usage: counted pages|loops NUMBER\n", stderr);
    return 2;
  }
  const size_t count = std::strtoul(argv[2], nullptr, 10);
  const auto page_size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t size = (mode == "pages" ? count : 1) * page_size;
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return 1;
  madvise(pages, size, MADV_NOHUGEPAGE);
  std::printf("ready %p %zu\n", pages, page_size);
  std::fflush(stdout);
  raise(SIGSTOP);
  if (mode == "pages") {
    touch_pages(static_cast<char*>(pages), count, page_size);
  } else {
    count_down(count);
  }
  raise(SIGSTOP);
  return 0;
}
