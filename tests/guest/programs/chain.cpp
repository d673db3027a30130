// Spins in main > a > b > c until it is killed. Its argument chooses what lies around that chain:
//   thread, context   a is called by in_thread or in_context, on a stack of its own
//   signal, rtsignal  a is called by on_signal, which has interrupted main > wait_for_signal
//   clock             c reads the clock, through the vdso
//   syscall           c makes system calls
//   calls             c makes short calls of many kinds, so that samples fall in prologues, epilogues and stubs
//   exit              nothing is called, so that samples fall in the loader
#include <alloca.h>
#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "attributes.h"

namespace {

enum class Work { spin, clock, syscall, calls };
Work work = Work::spin;
volatile unsigned state = 1;  // Never 0.
const char* volatile digits = "12345";

}  // namespace

extern "C" {

KEPT unsigned tiny(unsigned value) { return value + 1; }
KEPT IN_ARM unsigned in_arm(unsigned value) { return tiny(value) + value; }
KEPT IN_THUMB unsigned in_thumb(unsigned value) { return in_arm(value) + value; }

KEPT unsigned many_registers(unsigned value) {
  const unsigned first = tiny(value);
  const unsigned second = tiny(first);
  const unsigned third = tiny(second);
  const unsigned fourth = tiny(third);
  return tiny(fourth) * first + second * third + fourth * value;
}

KEPT unsigned early_exit(unsigned value) { return value % 2 == 0 ? value : many_registers(value) + value; }

KEPT unsigned with_alloca(unsigned value) {
  auto* bytes = static_cast<volatile unsigned char*>(alloca(16 + value % 64));
  bytes[0] = 1;
  return many_registers(value) + bytes[0];
}

KEPT unsigned overaligned(unsigned value) {
  alignas(64) volatile unsigned word = value;
  return with_alloca(word) + word;
}

KEPT double with_floats(double value) { return value * tiny(state) + value / tiny(state); }

KEPT void c() {
  std::puts("ready");
  std::fflush(stdout);
  for (unsigned round = 0; state != 0; ++round) {
    if (work == Work::spin) {
      while (state != 0) state = (state * 22695477U + 1U) | 1U;
    } else if (work == Work::clock) {
      timespec now{};
      clock_gettime(round % 2 == 0 ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE, &now);
    } else if (work == Work::syscall) {
      getppid();
    } else {
      state = in_thumb(round) | early_exit(round) | overaligned(round) | (with_floats(round) > 1 ? 1U : 3U);
      state = static_cast<unsigned>(std::strlen(digits)) | 1U;
      state = static_cast<unsigned>(std::labs(std::strtol(digits, nullptr, 10))) | 1U;
    }
  }
}

KEPT void b() { c(); }
KEPT void a() { b(); }

KEPT void* in_thread(void* /*unused*/) {
  a();
  return nullptr;
}

KEPT void in_context() { a(); }
KEPT void on_signal(int /*number*/) { a(); }

KEPT void wait_for_signal() {
  ualarm(20'000, 0);
  while (state != 0) state = state | 1U;
}

}  // extern "C"

int main(int count, char** arguments) {
  const auto is = [&](const char* mode) { return count > 1 && std::strcmp(arguments[1], mode) == 0; };
  if (is("exit")) return 0;
  if (is("clock")) work = Work::clock;
  if (is("syscall")) work = Work::syscall;
  if (is("calls")) work = Work::calls;
  if (is("thread")) {
    pthread_t thread{};
    if (pthread_create(&thread, nullptr, in_thread, nullptr) == 0) pthread_join(thread, nullptr);
  } else if (is("context")) {
    alignas(16) static char stack[1 << 16];
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = sizeof stack;
    makecontext(&context, in_context, 0);
    setcontext(&context);
  } else if (is("signal") || is("rtsignal")) {
    struct sigaction action {};
    action.sa_handler = on_signal;
    action.sa_flags = is("rtsignal") ? SA_SIGINFO : 0;
    sigaction(SIGALRM, &action, nullptr);
    wait_for_signal();
  } else {
    a();
  }
  return 1;
}
