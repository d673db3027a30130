// Runs a load, and notes what a recorder has used before it, after it and once the recorder is quiet again.
//   meter PERCENT LOAD FLUSH [PID...]
// The PIDs are the recorder's processes. It is quiet when it sends little and uses less than PERCENT of a CPU.
// LOAD and FLUSH are shell commands; FLUSH makes the recorder read what is left in its rings.
// A shell could do this too, but its own events would then be a part of the load. It prints the readings as JSON.
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>
#include <vector>

namespace {

using Count = unsigned long long;

constexpr int pss_period_ms = 50;
constexpr int quiet_period_ms = 500;
constexpr int most_quiet_periods = 240;
constexpr Count quiet_bytes = 16384;

void insist(bool done, const char* what) {
  if (done) return;
  std::perror(what);
  std::exit(1);
}

std::vector<int> open_all(const std::string& pattern) {
  glob_t found{};
  insist(glob(pattern.c_str(), 0, nullptr, &found) == 0, pattern.c_str());
  std::vector<int> files;
  for (std::size_t i = 0; i < found.gl_pathc; ++i) {
    files.push_back(open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC));
    insist(files.back() >= 0, found.gl_pathv[i]);
  }
  globfree(&found);
  return files;
}

// The first number after the label.
Count number_in(int file, const char* label = "") {
  std::array<char, 4096> text{};
  insist(pread(file, text.data(), text.size() - 1, 0) > 0, "read");
  const char* found = std::strstr(text.data(), label);
  insist(found != nullptr, label);
  return std::strtoull(std::strpbrk(found, "0123456789"), nullptr, 10);
}

Count clock_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<Count>(time.tv_sec) * 1'000'000'000 + static_cast<Count>(time.tv_nsec);
}

// Of all CPUs. /proc/stat has it only in ticks.
Count idle_ns() {
  std::FILE* const list = std::fopen("/proc/timer_list", "re");
  insist(list != nullptr, "/proc/timer_list");
  Count sum = 0;
  for (std::array<char, 256> line{}; std::fgets(line.data(), line.size(), list) != nullptr;) {
    if (const char* found = std::strstr(line.data(), "_sleeptime"))
      sum += std::strtoull(std::strchr(found, ':') + 1, nullptr, 10);
  }
  std::fclose(list);
  return sum;
}

struct Reading {
  Count time_ns = 0, meter_ns = 0, idle_ns = 0, sent_bytes = 0, recorder_ns = 0;
  std::string threads_ns;

  void print(const char* name) const {
    std::printf(R"("%s": {"time_ns": %llu, "meter_ns": %llu, "idle_ns": %llu, )", name, time_ns, meter_ns, idle_ns);
    std::printf(R"("sent_bytes": %llu, "threads_ns": [%s]}, )", sent_bytes, threads_ns.c_str());
  }
};

class Meter {
 public:
  explicit Meter(Count quiet_percent) : quiet_percent_{quiet_percent} {}

  void watch(const std::string& pid) {
    memories_.push_back(open_all("/proc/" + pid + "/smaps_rollup").front());
    const auto all = open_all("/proc/" + pid + "/task/*/schedstat");
    threads_.insert(threads_.end(), all.begin(), all.end());
  }

  [[nodiscard]] Reading read() const {
    Reading now{clock_ns(CLOCK_MONOTONIC), clock_ns(CLOCK_PROCESS_CPUTIME_ID), idle_ns(), number_in(sent_), 0, {}};
    for (const int thread : threads_) {
      const Count used_ns = number_in(thread);
      now.recorder_ns += used_ns;
      now.threads_ns += (now.threads_ns.empty() ? "" : ", ") + std::to_string(used_ns);
    }
    return now;
  }

  [[nodiscard]] Reading read_when_quiet() const {
    Reading before = read();
    for (int period = 0; period < most_quiet_periods; ++period) {
      poll(nullptr, 0, quiet_period_ms);
      Reading now = read();
      if (now.recorder_ns - before.recorder_ns < (now.time_ns - before.time_ns) / 100 * quiet_percent_ &&
          now.sent_bytes - before.sent_bytes < quiet_bytes) {
        return now;
      }
      before = now;
    }
    std::fputs("meter: the recorder never became quiet\n", stderr);
    std::exit(1);
  }

  void run(const char* command) {
    const pid_t child = fork();
    if (child == 0) {
      execlp("sh", "sh", "-ec", command, nullptr);
      _exit(127);
    }
    pollfd ended{static_cast<int>(syscall(SYS_pidfd_open, child, 0)), POLLIN, 0};
    insist(ended.fd >= 0, "pidfd_open");
    while (poll(&ended, 1, pss_period_ms) == 0) sample_pss();
    int status = 0;
    insist(waitpid(child, &status, 0) == child && status == 0, command);
  }

  Count sample_pss() {
    struct sysinfo system {};
    sysinfo(&system);
    least_free_kb_ = std::min(least_free_kb_, Count{system.freeram} * system.mem_unit / 1024);
    Count sum_kb = 0;
    for (const int memory : memories_) sum_kb += number_in(memory, "\nPss:");
    return highest_pss_kb_ = std::max(highest_pss_kb_, sum_kb);
  }
  [[nodiscard]] Count least_free_kb() const { return least_free_kb_; }

 private:
  Count quiet_percent_;
  int sent_ = open_all("/sys/class/net/eth0/statistics/tx_bytes").front();
  std::vector<int> threads_, memories_;
  Count highest_pss_kb_ = 0;
  Count least_free_kb_ = ~Count{0};
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fputs("usage: meter PERCENT LOAD FLUSH [PID...]\n", stderr);
    return 2;
  }
  Meter meter{std::strtoull(argv[1], nullptr, 10)};
  for (int i = 4; i < argc; ++i) meter.watch(argv[i]);
  const Reading opened = meter.read_when_quiet();
  meter.run(argv[2]);
  const Reading loaded = meter.read();
  meter.run(argv[3]);
  const Reading closed = meter.read_when_quiet();
  std::printf("{");
  opened.print("opened");
  loaded.print("loaded");
  closed.print("closed");
  std::printf("\"pss_kb\": %llu, ", meter.sample_pss());
  std::printf("\"least_free_kb\": %llu}\n", meter.least_free_kb());
}
