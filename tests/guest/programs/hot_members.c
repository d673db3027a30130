// Loops whose hottest member is known. `hot_members NAME` runs the function of that name until it is killed.
#include <stdio.h>
#include <string.h>

#define HOT __attribute__((noipa)) static void

struct counters {
  volatile unsigned misses;
  volatile unsigned hits;
};

struct slot {
  volatile unsigned value;
  volatile unsigned key;
  volatile unsigned age;
};

struct device {
  volatile unsigned cold;
  volatile unsigned state;
  char name[64];
  struct counters stats;  // At 72.
  struct slot slots[16];  // At 80.
  union {
    volatile unsigned char tag;
    volatile unsigned word;
  } cell;  // At 272.
  struct {
    unsigned dirty : 1;
    unsigned locked : 1;
    unsigned level : 30;
  } flags;  // At 276.
};

struct bus {
  int number;
  struct device* device;
};

struct totals {
  volatile unsigned packets;
  volatile unsigned bytes;
} totals;

struct frame {
  volatile unsigned depth;
  volatile unsigned width;
};

#define LOOP(hot, cold)                                        \
  _Pragma("GCC unroll 1") do { hot += n, hot ^= 5, cold = n; } \
  while (--n)

HOT through_pointer(struct bus* bus, unsigned n) { LOOP(bus->device->state, bus->device->cold); }
HOT nested(struct bus* bus, unsigned n) { LOOP(bus->device->stats.hits, bus->device->stats.misses); }
HOT in_array(struct bus* bus, unsigned n) { LOOP(bus->device->slots[n % 16].key, bus->device->cold); }
HOT in_union(struct bus* bus, unsigned n) { LOOP(bus->device->cell.word, bus->device->cold); }
HOT global(struct bus* bus, unsigned n) { LOOP(totals.bytes, totals.packets); }

HOT bit_field(struct bus* bus, unsigned n) {
  struct device* device = bus->device;
#pragma GCC unroll 1
  do {
    device->flags.level += n;
    device->cold = n;
    __asm__ volatile("" ::: "memory");
  } while (--n);
}

__attribute__((noipa)) static void keep(struct frame* frame) { frame->depth = frame->width = 0; }

HOT on_stack(struct bus* bus, unsigned n) {
  struct frame frame;
  keep(&frame);
  LOOP(frame.width, frame.depth);
}

#ifdef __powerpc__
// In assembly, so that no variable in DWARF tells what the registers hold.
HOT moved(struct bus* bus, unsigned n) {
  __asm__ volatile(
      "mtctr %1; lwz 8,4(%0)\n"
      "1: mr 9,8; addi 10,9,72; lwz 11,4(10); stw 11,4(10); bdnz 1b" ::"b"(bus),
      "r"(n)
      : "r8", "r9", "r10", "r11", "ctr", "memory");
}

// The carry is such that addze and addme change nothing, which only running the code can tell.
HOT carried(struct bus* bus, unsigned n) {
  __asm__ volatile(
      "mtctr %1; lwz 8,4(%0)\n"
      "1: mr 9,8; lwz 11,0(9); addic 11,11,0; addze 9,9; lwz 11,4(9)\n"
      "mr 10,8; subfc 11,11,11; addme 10,10; lwz 11,76(10); bdnz 1b" ::"b"(bus),
      "r"(n)
      : "r8", "r9", "r10", "r11", "ctr", "xer", "memory");
}
#endif

#define CASE(function) \
  { #function, function }
static const struct {
  const char* name;
  void (*run)(struct bus*, unsigned);
} cases[] = {
    CASE(through_pointer), CASE(nested),  CASE(in_array), CASE(in_union), CASE(global), CASE(bit_field), CASE(on_stack),
#ifdef __powerpc__
    CASE(moved),           CASE(carried),
#endif
};

int main(int argc, char** argv) {
  struct device device = {0};
  struct bus bus = {0, &device};
  for (unsigned i = 0; argc == 2 && i < sizeof cases / sizeof *cases; ++i) {
    if (strcmp(argv[1], cases[i].name) != 0) continue;
    puts("ready");
    fflush(stdout);
    // Rounds of uneven length, with pauses of uneven length, keep a loop out of step with the timer.
    for (unsigned random = 1;; random = random * 1103515245 + 12345) {
      cases[i].run(&bus, 300 + (random >> 24));
      for (volatile unsigned pause = random >> 16 & 7; pause > 0; --pause) continue;
    }
  }
  return 2;
}
