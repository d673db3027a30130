// Holds secrets where programs do: in its argument, its environment, a buffer on its stack and its registers. It works
// and sleeps by turns until it is killed.
#include <stdio.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

// Only ever in registers. Each byte is the same, so that the byte order does not matter.
KEPT void hold_in_registers(unsigned long first, unsigned long second) {
  first *= -1UL / 255;
  second *= -1UL / 255;
  for (int round = 0; round < 3000000; ++round) __asm__ volatile("" : "+r"(first), "+r"(second));
}

KEPT void hold_on_stack(void) {
  unsigned char key[32];
  for (unsigned i = 0; i < sizeof key; ++i) key[i] = (unsigned char)(0xc0 + i * 19 % 47);
  puts("ready");
  fflush(stdout);
  while (getpid() > 0) {
    hold_in_registers(0x93, 0x97);
    usleep(10000);
    __asm__ volatile("" : : "r"(key) : "memory");
  }
}

int main(void) {
  hold_on_stack();
  return 1;
}
