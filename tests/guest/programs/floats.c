// Yields the CPU in a loop. On ARM32 the first floating-point instruction after each switch traps, and these functions
// make that one which moves the stack pointer: a VPUSH, alone or before another such instruction, or a VPOP.
#include <sched.h>
#include <stdio.h>

#include "attributes.h"

#ifdef __arm__
#define USE_D8(code) __asm__ volatile(code : : : "d8")
#else
#define USE_D8(code) __asm__ volatile("")
#endif

static volatile int running = 1;

KEPT void nothing(void) {}

KEPT void pushes(void) {
  nothing();
  USE_D8("");
}

KEPT IN_ARM void pushes_and_goes_on(void) {
  USE_D8("vmov.f64 d8, d0");
  nothing();
}

KEPT void pops(void) {
  USE_D8("");
  sched_yield();
}

KEPT void period(void) {
  sched_yield();
  pushes();
  sched_yield();
  pushes_and_goes_on();
  pops();
}

int main(void) {
  puts("ready");
  fflush(stdout);
  while (running) period();
  return 0;
}
