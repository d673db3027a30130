// The application of docs/guide.md and scripts/demo: a music player with a fault to find.
// The main thread decodes. "audio" must play every 10 ms, but shares its CPU with "storage", which outranks it.
//   player [SECONDS]
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline)) static
#else
#define KEPT __attribute__((noipa)) static
#endif

struct voice {
  struct voice* next;
  char name[64];
  unsigned gain;
};

enum { voice_count = 1000 };
static struct voice voices[voice_count];
static volatile unsigned output;
static int markers;

static long long now_ms(clockid_t clock) {
  struct timespec time = {0};
  clock_gettime(clock, &time);
  return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

// The write fails while nobody records markers.
static void mark(const char* text) { output = (unsigned)write(markers, text, strlen(text)); }

static void become(const char* name, int priority) {
  cpu_set_t cpus = {0};
  CPU_SET(0, &cpus);
  const struct sched_param parameters = {priority};
  prctl(PR_SET_NAME, name);
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) abort();
  if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters) != 0) abort();
}

KEPT unsigned mix(const struct voice* voice) {
  unsigned sum = 0;
  for (; voice != NULL; voice = voice->next) sum += voice->gain;
  return sum;
}

KEPT void decode_frame(void) {
  for (const long long end_ms = now_ms(CLOCK_THREAD_CPUTIME_ID) + 10; now_ms(CLOCK_THREAD_CPUTIME_ID) < end_ms;) {
    for (int i = 0; i < 100; ++i) output = mix(voices);
  }
}

KEPT void checksum(void) {
  for (int i = 0; i < 200000; ++i) output = output * 31 + 7;
}

KEPT void save_playlist(void) {
  const int file = open("/tmp/playlist", O_WRONLY | O_CREAT, 0600);
  for (const long long end_ms = now_ms(CLOCK_THREAD_CPUTIME_ID) + 100; now_ms(CLOCK_THREAD_CPUTIME_ID) < end_ms;) {
    checksum();
  }
  close(file);
}

KEPT void* storage(void* unused) {
  become("storage", 90);
  while (usleep(400000) == 0) save_playlist();
  return unused;
}

KEPT void* audio(void* unused) {
  become("audio", 50);
  for (long long last_ms = now_ms(CLOCK_MONOTONIC); usleep(10000) == 0; last_ms = now_ms(CLOCK_MONOTONIC)) {
    if (now_ms(CLOCK_MONOTONIC) - last_ms > 60) mark("deadline missed");
  }
  return unused;
}

int main(int argc, char** argv) {
  const long long end_ms = now_ms(CLOCK_MONOTONIC) + (argc > 1 ? strtol(argv[1], NULL, 10) : 86400) * 1000LL;
  markers = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
  for (int i = 1; i < voice_count; ++i) voices[i - 1].next = &voices[i];
  pthread_t thread = 0;
  if (pthread_create(&thread, NULL, audio, NULL) != 0 || pthread_create(&thread, NULL, storage, NULL) != 0) return 1;
  while (now_ms(CLOCK_MONOTONIC) < end_ms) {
    decode_frame();
    usleep(30000);
  }
  return 0;
}
