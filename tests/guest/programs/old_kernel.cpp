// Runs a program to which the kernel looks older.
//   old_kernel CALLS ATTR_SIZE FLAG_BITS SOFTWARE_EVENTS [ENDING...] -- PROGRAM [ARGUMENT...]
// The numbers say how many system calls the kernel has, how many bytes and flag bits of perf_event_attr it knows, and
// how many software events. A path with one of the endings does not exist. It suits little-endian CPUs.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

struct Kernel {
  unsigned calls, attr_size, flag_bits, software_events;
  char** endings;  // Up to "--".
};

struct PathCall {
  int number;
  int argument;
};
constexpr PathCall path_calls[] = {{SYS_openat, 1},
                                   {SYS_mkdirat, 1},
#ifdef SYS_mkdir
                                   {SYS_mkdir, 0},
#endif
#ifdef SYS_fstatat64
                                   {SYS_fstatat64, 1},
#endif
                                   {SYS_statx, 1}};

// Has the kernel ask us about the calls that we judge. ARM's private calls lie far above the others.
int install_filter(const Kernel& kernel) {
  sock_filter code[32] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                          BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 0xf0000, 2, 0),
                          BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, kernel.calls, 0, 1),
                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS)};
  unsigned short size = 4;
  const auto ask_about = [&](int number) {
    code[size++] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(number), 0, 1);
    code[size++] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
  };
  ask_about(SYS_perf_event_open);
  for (const auto& call : path_calls) ask_about(call.number);
  code[size++] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const sock_fprog program{size, code};
  return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program));
}

// It stops at the end of the caller's memory.
void read_argument(const seccomp_notif& call, int argument, void* into, size_t size) {
  const iovec local{into, size};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the caller's.
  const iovec remote{reinterpret_cast<void*>(static_cast<size_t>(call.data.args[argument])), size};
  process_vm_readv(static_cast<pid_t>(call.pid), &local, 1, &remote, 1, 0);
}

int judge_perf_event(const Kernel& kernel, const seccomp_notif& call) {
  if ((call.data.args[4] & PERF_FLAG_FD_CLOEXEC) != 0) return EINVAL;
  unsigned char bytes[sizeof(perf_event_attr)] = {};
  read_argument(call, 0, bytes, sizeof bytes);
  for (size_t i = kernel.attr_size; i < sizeof bytes; ++i) {
    if (bytes[i] != 0) return E2BIG;
  }
  perf_event_attr attributes{};
  std::memcpy(&attributes, bytes, sizeof attributes);
  unsigned long long flags = 0;
  std::memcpy(&flags, &bytes[offsetof(perf_event_attr, read_format) + 8], sizeof flags);
  if (flags >> kernel.flag_bits != 0 || attributes.read_format >= PERF_FORMAT_LOST) return EINVAL;
  return attributes.type == PERF_TYPE_SOFTWARE && attributes.config >= kernel.software_events ? ENOENT : 0;
}

// Without that file, poll finds a ring ready with one event in it. The filter would hand our own openat to us.
void make_instance_eager([[maybe_unused]] std::string_view path) {
#ifdef SYS_open
  if (!path.ends_with("/buffer_percent") || path.find("/instances/") == std::string_view::npos) return;
  const auto file = static_cast<int>(syscall(SYS_open, path.data(), O_WRONLY));
  if (write(file, "0", 1) != 1) std::perror(path.data());
  close(file);
#endif
}

int judge(const Kernel& kernel, const seccomp_notif& call) {
  if (call.data.nr == SYS_perf_event_open) return judge_perf_event(kernel, call);
  char path[256] = {};
  for (const auto& known : path_calls) {
    if (known.number == call.data.nr) read_argument(call, known.argument, path, sizeof path - 1);
  }
  for (char** ending = kernel.endings; std::string_view{*ending} != "--"; ++ending) {
    if (!std::string_view{path}.ends_with(*ending)) continue;
    make_instance_eager(path);
    return ENOENT;
  }
  return 0;
}

[[noreturn]] void answer_calls(const Kernel& kernel, int listener) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (;;) {
    seccomp_notif call{};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;
    seccomp_notif_resp answer{};
    answer.id = call.id;
    answer.error = -judge(kernel, call);
    if (answer.error == 0) answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
}

}  // namespace

int main(int argc, char** argv) {
  int mark = 5;
  while (mark < argc && std::string_view{argv[mark]} != "--") ++mark;
  if (mark + 1 >= argc) {
    std::fputs("usage: old_kernel CALLS ATTR_SIZE FLAG_BITS SOFTWARE_EVENTS [ENDING...] -- PROGRAM...\n", stderr);
    return 2;
  }
  const auto number = [&](int index) { return static_cast<unsigned>(std::strtoul(argv[index], nullptr, 10)); };
  const Kernel kernel{number(1), number(2), number(3), number(4), &argv[5]};
  const int listener = install_filter(kernel);
  if (listener >= 0) {
    if (fork() == 0) answer_calls(kernel, listener);
    execvp(argv[mark + 1], &argv[mark + 1]);
  }
  std::perror("old_kernel");
  return 1;
}
