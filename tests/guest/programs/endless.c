// Runs main > a > b > c, none of which returns. Its argument chooses what lies around that chain:
//   thread   a is called by in_thread
//   signal   a is called by on_signal, which has interrupted main
//   calls    c calls into the C library, which calls back
//   exit     nothing is called, so that samples fall in the loader
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "attributes.h"

static volatile unsigned state = 1;
static int makes_calls;

KEPT int compare(const void* left, const void* right) { return strcmp(left, right); }

KEPT _Noreturn void spin(void) {
  for (;;) state = state * 22695477U + 1U;
}

KEPT _Noreturn void c(void) {
  puts("ready");
  fflush(stdout);
  if (!makes_calls) spin();
  for (;;) {
    char(*words)[32] = malloc(8 * sizeof *words + state % 4096);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    for (int i = 0; i < 8; ++i) snprintf(words[i], sizeof *words, "%ld %8x", now.tv_nsec % (i + 7), state);
    qsort(words, 8, sizeof *words, compare);
    state = state + (unsigned)strtol(words[0], NULL, 10) + 1;
    free(words);
  }
}

KEPT _Noreturn void b(void) { c(); }
KEPT _Noreturn void a(void) { b(); }
KEPT void* in_thread(void* unused) { (void)unused, a(); }
KEPT void on_signal(int number) { (void)number, a(); }

int main(int count, char** arguments) {
  const char* mode = count > 1 ? arguments[1] : "";
  if (strcmp(mode, "exit") == 0) return 0;
  makes_calls = strcmp(mode, "calls") == 0;
  if (strcmp(mode, "thread") == 0) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, in_thread, NULL) == 0) pthread_join(thread, NULL);
  } else if (strcmp(mode, "signal") == 0) {
    signal(SIGALRM, on_signal);
    ualarm(20000, 0);
    for (;;) state = state | 1U;
  }
  a();
}
