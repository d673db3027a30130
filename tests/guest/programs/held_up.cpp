// A real-time thread that is held up by one of higher priority, on the last CPU.
//   held_up MILLISECONDS [NAME]
// The hog wakes "victim" a few times and lets it run. Then it wakes it once more, and spins for that much CPU time.
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace {

constexpr int prompt_rounds = 20;
sem_t work;
sem_t done;

void become(const char* name, int priority) {
  prctl(PR_SET_NAME, name);
  const sched_param parameters{priority};
  if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters) != 0) std::abort();
}

void* victim(void*) {
  become("victim", 50);
  for (int round = 0; round <= prompt_rounds; ++round) {
    sem_post(&done);
    sem_wait(&work);
  }
  return nullptr;
}

long long cpu_time_ms() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000LL + time.tv_nsec / 1'000'000;
}

// Until it is asleep, however slow the machine: only then does a thread below it run.
void wait_for_victim() {
  sem_wait(&done);
  pthread_setschedprio(pthread_self(), 10);
  pthread_setschedprio(pthread_self(), 90);
  usleep(1000);
}

}  // namespace

extern "C" [[gnu::noinline]] void hog_the_cpu(long long time_ms) {
  for (const auto end_ms = cpu_time_ms() + time_ms; cpu_time_ms() < end_ms;) {
    for (int i = 0; i < 500'000; ++i) asm volatile("");
  }
}

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: held_up MILLISECONDS [NAME]\n", stderr);
    return 2;
  }
  cpu_set_t cpus{};
  CPU_SET(static_cast<size_t>(sysconf(_SC_NPROCESSORS_ONLN) - 1), &cpus);
  pthread_t thread{};
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0 || sem_init(&work, 0, 0) != 0 || sem_init(&done, 0, 0) != 0 ||
      pthread_create(&thread, nullptr, victim, nullptr) != 0) {
    return 1;
  }
  become(argc > 2 ? argv[2] : "hog", 90);
  for (int round = 0; round <= prompt_rounds; ++round) {
    wait_for_victim();
    sem_post(&work);
  }
  hog_the_cpu(std::strtoll(argv[1], nullptr, 10));
  return pthread_join(thread, nullptr);
}
