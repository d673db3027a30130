// Linked into a PowerPC64 program, writes samples of it to descriptor 3 and exits: for each, 37 registers in perf's
// order, the size of the stack copy, and the copy.
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>

extern "C" char** environ;

namespace {

void take_sample(int /*number*/, siginfo_t* /*info*/, void* context) {
  static int left = 600;
  const auto* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gp_regs;
  const unsigned long size = reinterpret_cast<unsigned long>(environ) - registers[1];
  if (write(3, registers, 37 * 8) < 0 || write(3, &size, 8) < 0) _exit(1);
  if (write(3, reinterpret_cast<void*>(registers[1]), size) < 0) _exit(1);
  if (--left == 0) _exit(0);
  ualarm(300, 0);
}

[[gnu::constructor]] void start_sampling() {
  struct sigaction action {};
  action.sa_sigaction = take_sample;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGALRM, &action, nullptr);
  ualarm(20'000, 0);
}

}  // namespace
