// Code of the vdso's kind: 64-bit arithmetic, a retry loop, early exits, and calls that all return.
namespace {

struct Page {
  volatile unsigned sequence;
  unsigned long long cycles, scale, seconds[8];
  unsigned char shift;
};

[[gnu::noinline]] unsigned long long read_counter(const Page& page, int mode) {
  unsigned low = 0;
  unsigned high = 0;
  asm volatile("rdtsc" : "=a"(low), "=d"(high));
  return mode > 1 ? page.cycles * low : static_cast<unsigned long long>(high) << 32 | low;
}

}  // namespace

[[gnu::visibility("hidden")]] Page page;

int read_clock(unsigned clock, unsigned long long* out, int (*fallback)(unsigned)) {
  if (clock > 7) return fallback(clock) + 1;
  unsigned long long nanoseconds = 0;
  for (unsigned sequence = 1; sequence % 2 != 0 || sequence != page.sequence;) {
    sequence = page.sequence;
    asm volatile("pause");
    nanoseconds = (read_counter(page, static_cast<int>(clock)) - page.cycles) * page.scale >> page.shift;
  }
  for (out[0] = page.seconds[clock]; nanoseconds >= 1'000'000'000; nanoseconds -= 1'000'000'000) {
    asm volatile("");
    ++out[0];
  }
  out[1] = nanoseconds;
  return 0;
}
