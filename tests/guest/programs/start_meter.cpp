// Measures the start of a recording, in a guest with one CPU.
//   start_meter cost BUFFER PROGRAM [ARGUMENT...]
// Starts a recorder, and prints the nanoseconds for which the CPU was not idle and the bytes that were sent, until the
// ftrace buffer in the folder BUFFER records sched_switch and the device is quiet again. The recorder goes on running.
//   start_meter quarters ROUNDS FILE
// Does the same work four times, and writes the nanoseconds that each took to FILE.
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>

namespace {

using Count = unsigned long long;

constexpr int period_ms = 300;
constexpr int most_periods = 1000;
constexpr Count quiet_ns = 1'500'000;
constexpr Count quiet_bytes = 2048;

// The first number after the label, or 0.
Count number_in(const std::string& path, const char* label = "") {
  std::array<char, 8192> text{};
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const auto size = read(file, text.data(), text.size() - 1);
  close(file);
  const char* found = size > 0 ? std::strstr(text.data(), label) : nullptr;
  found = found != nullptr ? std::strpbrk(found, "0123456789") : nullptr;
  return found != nullptr ? std::strtoull(found, nullptr, 10) : 0;
}

Count now_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<Count>(time.tv_sec) * 1'000'000'000 + static_cast<Count>(time.tv_nsec);
}

// All interrupts, and all tasks but this one. /proc/stat has the idle time too, but only in ticks.
struct Reading {
  Count idle_ns = number_in("/proc/timer_list", ".idle_sleeptime");
  Count busy_ns = now_ns() - now_ns(CLOCK_PROCESS_CPUTIME_ID) - idle_ns;
  Count sent_bytes = number_in("/sys/class/net/eth0/statistics/tx_bytes");
};

int cost(const std::string& buffer, char** command) {
  if (number_in("/proc/timer_list", ".idle_sleeptime") == 0) {
    std::fputs("start_meter: /proc/timer_list tells no idle time\n", stderr);
    return 1;
  }
  const int results = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // For the recorder.
  const Reading first;
  if (posix_spawnp(nullptr, command[0], nullptr, nullptr, command, environ) != 0) return 127;
  int period = 0;
  do {
    poll(nullptr, 0, period_ms);
  } while (++period < most_periods &&
           (number_in(buffer + "/events/sched/sched_switch/enable") == 0 || number_in(buffer + "/tracing_on") == 0));
  for (Reading before; period < most_periods; ++period) {
    poll(nullptr, 0, period_ms);
    const Reading now;
    if (now.busy_ns - before.busy_ns < quiet_ns && now.sent_bytes - before.sent_bytes < quiet_bytes) {
      dprintf(results, "%llu %llu\n", before.busy_ns - first.busy_ns, before.sent_bytes - first.sent_bytes);
      return 0;
    }
    before = now;
  }
  std::fputs("start_meter: the recorder never started, or never became quiet\n", stderr);
  return 1;
}

int quarters(unsigned long rounds, const char* path) {
  std::string times;
  for (int quarter = 0; quarter < 4; ++quarter) {
    const Count start_ns = now_ns();
    for (unsigned long round = 0; round < rounds; ++round) asm volatile(".rept 48\nnop\n.endr");
    times += std::to_string(now_ns() - start_ns) + '\n';
  }
  std::FILE* file = std::fopen(path, "w");
  return file != nullptr && std::fputs(times.c_str(), file) >= 0 && std::fclose(file) == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc >= 4 && std::strcmp(argv[1], "cost") == 0) return cost(argv[2], &argv[3]);
  if (argc == 4 && std::strcmp(argv[1], "quarters") == 0) return quarters(std::strtoul(argv[2], nullptr, 10), argv[3]);
  std::fputs("usage: start_meter cost BUFFER PROGRAM [ARGUMENT...] | quarters ROUNDS FILE\n", stderr);
  return 2;
}
