// Deep stacks, as services have them.
//   deep main KIB       spins in `innermost`, below frames of that size
//   deep untouched KIB  the same, below one buffer of which only the start was ever used
//   deep thread KIB     the first, on a thread
//   deep heap KIB       the first, on a stack in the middle of a large allocation
//   deep periodic N     N times, wakes after 2 ms and works for a million instructions, 20 KiB deep. A thread of the
//                       lowest priority does a tenth more than that meanwhile
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

static long number;
static void (*job)(void);

__attribute__((noinline)) void innermost(void) {
  puts("ready");
  fflush(stdout);
  for (volatile unsigned state = 1; state != 0;) state = (state * 1664525U + 1013904223U) | 1U;
}

__attribute__((noinline)) void descend(long kib) {
  volatile char frame[1000];
  for (size_t i = 0; i < sizeof frame; ++i) frame[i] = (char)(i + 1);
  if (kib > 1) {
    descend(kib - 1);
  } else {
    job();
  }
  frame[0] = frame[1];
}

__attribute__((noinline)) void with_buffer(void) {
  volatile char buffer[number * 1024];
  buffer[0] = 1;
  innermost();
  buffer[1] = buffer[0];
}

__attribute__((noinline)) void outermost(void) { descend(number); }

static void* run_thread(void* unused) {
  outermost();
  return unused;
}

// On ARM32, each round is five instructions.
__attribute__((noinline)) static void work(long millions) {
  for (; millions > 0; --millions) {
    for (volatile unsigned rounds = 200000; --rounds != 0;) {
    }
  }
}

static void work_periodically(void) {
  struct timespec due;
  clock_gettime(CLOCK_MONOTONIC, &due);
  for (long period = 0; period < number; ++period) {
    due.tv_nsec += 2000000;
    due.tv_sec += due.tv_nsec / 1000000000;
    due.tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    work(1);
  }
}

static void* fill_idle_time(void* unused) {
  const struct sched_param none = {0};
  if (sched_setscheduler(0, SCHED_IDLE, &none) != 0) abort();
  work(number + number / 10);
  return unused;
}

static void run_on_heap(void) {
  enum { allocation = 4 << 20, stack_size = 1 << 20 };
  static ucontext_t context, caller;
  char* memory = malloc(allocation);
  if (memory == NULL || getcontext(&context) != 0) abort();
  for (size_t i = 0; i < allocation; ++i) memory[i] = (char)(i * 7);
  context.uc_stack = (stack_t){.ss_sp = memory, .ss_size = stack_size};
  makecontext(&context, outermost, 0);
  swapcontext(&caller, &context);
  free(memory);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  number = strtol(argv[2], NULL, 10);
  job = innermost;
  pthread_t thread = 0;
  if (strcmp(argv[1], "main") == 0) {
    outermost();
  } else if (strcmp(argv[1], "untouched") == 0) {
    with_buffer();
  } else if (strcmp(argv[1], "thread") == 0) {
    return pthread_create(&thread, NULL, run_thread, NULL) != 0 || pthread_join(thread, NULL) != 0;
  } else if (strcmp(argv[1], "heap") == 0) {
    run_on_heap();
  } else if (strcmp(argv[1], "periodic") == 0 && pthread_create(&thread, NULL, fill_idle_time, NULL) == 0) {
    job = work_periodically;
    descend(20);
    return pthread_join(thread, NULL);
  }
  return 2;
}
