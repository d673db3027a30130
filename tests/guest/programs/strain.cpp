// An application that strains the device. It prints "ready" when it has what it asked for, and then waits.
//   strain memory KIB [KIB_A_SECOND]    takes that much memory, at once or at that pace
//   strain threads COUNT                starts that many threads, of which the last keeps napping
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

void take_memory(long kib, long kib_a_second) {
  constexpr long step_kib = 128;
  for (; kib > 0; kib -= step_kib) {
    void* memory = mmap(nullptr, step_kib * 1024, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) std::abort();
    std::memset(memory, 1, step_kib * 1024);
    if (kib_a_second > 0) usleep(static_cast<useconds_t>(step_kib * 1'000'000 / kib_a_second));
  }
}

void* wait_for_ever(void*) {
  for (;;) pause();
}

void* keep_napping(void*) {
  for (;;) usleep(20'000);
}

void start_threads(long count) {
  pthread_attr_t small{};
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 * 1024);
  for (pthread_t thread{}; count > 0; --count) {
    if (pthread_create(&thread, &small, count == 1 ? keep_napping : wait_for_ever, nullptr) != 0) std::abort();
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const long amount = std::strtol(argv[2], nullptr, 10);
  if (std::strcmp(argv[1], "threads") == 0) {
    start_threads(amount);
  } else {
    take_memory(amount, argc > 3 ? std::strtol(argv[3], nullptr, 10) : 0);
  }
  std::puts("ready");
  std::fflush(stdout);
  wait_for_ever(nullptr);
}
