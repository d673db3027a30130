// Loads whose right answer is known in advance.
//   workload markers N [FIRST]  writes N markers, "mark 0" or "mark FIRST" and on, and prints how many the kernel took
//   workload noise N       the same, with 900 random letters after each number
//   workload writes N      N writes of one byte, in two halves, each after a SIGCONT
//   workload as-nobody PROGRAM ARGUMENT...  runs it as an ordinary user
//   workload pingpong N    two processes pass a byte N times each way
//   workload tick SECONDS  wakes every millisecond
//   workload spin SECONDS  spins in spin_in_program
//   workload churn SECONDS  spins in churn_stack, which keeps filling 8 KiB of stack with noise
//   workload family SECONDS  after SIGUSR1, spins in a new thread named "late-thread" and a child named "late-child"
//   workload threads SECONDS  one thread spins in the program, one in libspin.so and one in generated code
//   workload maps N        makes N mappings of alternating protection and a memfd one, then spins in libspin.so
// Those that spin print "ready" once they are set up.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

extern "C" void spin_in_library();

// The replacement build of the tests names this function differently.
#ifndef SPIN_IN_PROGRAM
#define SPIN_IN_PROGRAM spin_in_program
#endif

extern "C" [[gnu::noinline]] void SPIN_IN_PROGRAM() {
  for (volatile unsigned state = 1; state != 0;) state = (state * 1664525U + 1013904223U) | 1U;
}

extern "C" [[gnu::noinline]] void churn_stack() {
  volatile unsigned noise[2048];
  noise[0] = 1;
  for (unsigned state = 1; noise[0] != 0;) {
    for (auto& word : noise) word = (state = state * 1664525U + 1013904223U) | 1U;
  }
}

namespace {

void require(bool condition, const char* what) {
  if (condition) return;
  std::perror(what);
  std::exit(1);
}

void say_ready() {
  std::puts("ready");
  std::fflush(stdout);
}

void write_markers(long first, long count, size_t noise) {
  const int marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
  require(marker >= 0, "trace_marker");
  long written = 0;
  unsigned state = 1;
  for (long i = first; i < first + count; ++i) {
    char text[1024];
    auto size = static_cast<size_t>(std::snprintf(text, sizeof text, noise == 0 ? "mark %ld" : "mark %ld ", i));
    for (const auto end = size + noise; size < end; ++size) {
      state = state * 1664525U + 1013904223U;
      text[size] = static_cast<char>('0' + (state >> 26));
    }
    text[size++] = '\n';
    if (write(marker, text, size) > 0) ++written;
  }
  std::printf("%ld\n", written);
}

void write_bytes(long count) {
  const int null = open("/dev/null", O_WRONLY);
  say_ready();
  for (long i = 0; i < count; ++i) {
    if (i % (count / 2) == 0) raise(SIGSTOP);
    require(write(null, "x", 1) == 1, "/dev/null");
  }
}

void play_pingpong(long count) {
  int there[2];
  int back[2];
  require(pipe(there) == 0 && pipe(back) == 0, "pipe");
  const bool parent = fork() != 0;
  char byte = 0;
  for (long i = 0; i < count; ++i) {
    require(parent ? write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1
                   : read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1,
            "pingpong");
  }
  if (parent) wait(nullptr);
}

struct Spinner {
  const char* name;
  void (*spin)();
};

void start_thread(const Spinner& spinner) {
  pthread_t thread{};
  const auto run = [](void* argument) -> void* {
    static_cast<const Spinner*>(argument)->spin();
    return nullptr;
  };
  require(pthread_create(&thread, nullptr, run, const_cast<Spinner*>(&spinner)) == 0, "pthread_create");
  pthread_setname_np(thread, spinner.name);
}

// One instruction that jumps to itself, in memory that has no file.
void spin_in_generated_code() {
#if defined(__arm__)
  constexpr unsigned jump = 0xeafffffe;
#elif defined(__aarch64__)
  constexpr unsigned jump = 0x14000000;
#elif defined(__s390x__)
  constexpr unsigned jump = 0xa7f40000;
#elif defined(__powerpc__)
  constexpr unsigned jump = 0x48000000;
#else
  constexpr unsigned jump = 0xfeeb;
#endif
  void* code = mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(code != MAP_FAILED, "mmap");
  *static_cast<unsigned*>(code) = jump;
  __builtin___clear_cache(static_cast<char*>(code), static_cast<char*>(code) + sizeof jump);
  say_ready();
  reinterpret_cast<void (*)()>(code)();
}

void spin_in_threads() {
  static const Spinner in_library{"in-library", spin_in_library};
  static const Spinner in_generated{"in-generated", spin_in_generated_code};
  start_thread(in_library);
  start_thread(in_generated);
  SPIN_IN_PROGRAM();
}

void start_family(unsigned seconds) {
  sigset_t signals{};
  sigaddset(&signals, SIGUSR1);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  say_ready();
  sigwaitinfo(&signals, nullptr);
  alarm(seconds);
  if (fork() == 0) {
    prctl(PR_SET_NAME, "late-child");
    alarm(seconds);
    SPIN_IN_PROGRAM();
  }
  static const Spinner late{"late-thread", spin_in_library};
  start_thread(late);
  pause();
}

void make_maps(long count) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  for (long i = 0; i < count; ++i) {
    const int protection = i % 2 == 0 ? PROT_READ : PROT_READ | PROT_EXEC;
    require(mmap(nullptr, page, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED, "mmap");
  }
  const int memory = memfd_create("jit cache", 0);
  require(ftruncate(memory, static_cast<off_t>(page)) == 0, "memfd");
  require(mmap(nullptr, page, PROT_READ | PROT_EXEC, MAP_SHARED, memory, 0) != MAP_FAILED, "mmap");
  say_ready();
  spin_in_library();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc >= 3 ? argv[1] : "";
  const long number = argc >= 3 ? std::strtol(argv[2], nullptr, 10) : 0;
  if (mode == "spin" || mode == "churn" || mode == "threads" || mode == "tick") alarm(static_cast<unsigned>(number));
  if (mode == "markers") {
    write_markers(argc > 3 ? std::strtol(argv[3], nullptr, 10) : 0, number, 0);
  } else if (mode == "noise") {
    write_markers(0, number, 900);
  } else if (mode == "writes") {
    write_bytes(number);
  } else if (mode == "pingpong") {
    play_pingpong(number);
  } else if (mode == "as-nobody") {
    require(setuid(65534) == 0 && execv(argv[2], &argv[2]) == 0, argv[2]);
  } else if (mode == "spin") {
    say_ready();
    SPIN_IN_PROGRAM();
  } else if (mode == "tick") {
    for (say_ready();;) usleep(1000);
  } else if (mode == "churn") {
    say_ready();
    churn_stack();
  } else if (mode == "threads") {
    spin_in_threads();
  } else if (mode == "family") {
    start_family(static_cast<unsigned>(number));
  } else if (mode == "maps") {
    make_maps(number);
  } else {
    std::fputs("usage: workload markers|noise|writes|pingpong|tick|spin|churn|threads|family|maps NUMBER\n", stderr);
    return 2;
  }
  return 0;
}
