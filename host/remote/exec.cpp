#include "host/remote/exec.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <thread>

#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

constexpr std::size_t longest_error_line = 4096;
constexpr std::size_t quoted_error_lines = 3;
constexpr std::size_t quoted_error_size = 300;

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw system_failure("make a pipe", errno);
    reader = File{ends[0]};
    writer = File{ends[1]};
  }

  File reader;
  File writer;
};

// Between fork and exec, where nothing may allocate.
[[noreturn]] void become_shell(const std::array<int, 3>& streams, char* const* words, int end_signal, pid_t parent) {
  for (const int number : {SIGINT, SIGHUP, SIGTERM}) std::signal(number, SIG_IGN);
  for (const int number : {SIGPIPE, SIGXFSZ, end_signal}) std::signal(number, SIG_DFL);
  ::prctl(PR_SET_PDEATHSIG, end_signal);
  int next = 0;
  for (const int stream : streams) {
    ::dup2(stream, next);
    ::fcntl(next++, F_SETFD, 0);  // dup2 onto itself leaves close-on-exec set.
  }
  if (::getppid() == parent) ::execv("/bin/sh", words);
  ::_exit(127);
}

// It shares our process group, so a pipeline's parts have to be looked up.
std::vector<pid_t> with_descendants(pid_t pid) {
  std::vector<pid_t> family{pid};
  for (std::size_t i = 0; i < family.size(); ++i) {
    const auto tasks = "/proc/" + std::to_string(family[i]) + "/task/";
    for (const auto& task : list_folder(tasks)) {
      const auto children = read_file(tasks + task + "/children").value_or("");
      std::string_view rest = children;
      while (const auto child = parse_number<pid_t>(take_word(rest))) family.push_back(*child);
    }
  }
  return family;
}

// Sends nothing until the peer has spoken. A terminal on the way would echo and alter it, until the daemon has made
// that raw.
class ListenFirstChannel final : public Channel {
 public:
  explicit ListenFirstChannel(std::shared_ptr<Channel> below) : below_{std::move(below)} {}

  void read_some(std::span<std::uint8_t> into, Done done) override {
    if (has_heard_) return below_->read_some(into, std::move(done));
    below_->read_some(into, [this, done = std::move(done)](const std::error_code& error, std::size_t size) {
      has_heard_ = true;
      done(error, size);
      release_write();
    });
  }
  void write(ByteView bytes, Done done) override {
    if (has_heard_) return below_->write(bytes, std::move(done));
    held_write_ = [this, bytes, done = std::move(done)] { below_->write(bytes, done); };
  }
  void finish() override { below_->finish(); }
  void close() override {
    below_->close();
    release_write();
  }

 private:
  void release_write() {
    if (const auto write = std::exchange(held_write_, nullptr)) write();
  }

  std::shared_ptr<Channel> below_;
  bool has_heard_ = false;
  std::function<void()> held_write_;
};

class ExecRoute final : public Route {
 public:
  ExecRoute(asio::io_context& io, std::string command) : io_{io}, command_{std::move(command)} {}
  ~ExecRoute() override { end_child(); }

  std::string name() const override { return "exec:" + printable(command_); }

  void open(Handlers handlers) override {
    end_child();
    child_ = ExecChild::start(io_, command_, {}, SIGTERM);
    asio::post(io_, [this, weak = std::weak_ptr{child_}, handlers = std::move(handlers)] {
      if (!weak.expired())
        handlers.on_connection({std::make_shared<ListenFirstChannel>(child_->channel()), name(), ""});
    });
  }

  std::string failure_detail() override {
    const auto fate = child_ ? child_->fate() : "";
    return fate.empty() ? "" : " (the command " + fate + ")";
  }

 private:
  void end_child() {
    if (const auto child = std::exchange(child_, nullptr)) child->end(std::chrono::seconds{2});
  }

  asio::io_context& io_;
  std::string command_;
  std::shared_ptr<ExecChild> child_;
};

}  // namespace

std::shared_ptr<ExecChild> ExecChild::start(asio::io_context& io, const std::string& script,
                                            const std::vector<std::string>& arguments, int end_signal) {
  std::vector<std::string> words{"sh", "-c", script, "sh"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();

  Pipe input;
  Pipe output;
  Pipe errors;
  auto child = std::make_shared<ExecChild>(io, end_signal);
  child->channel_ = pipe_channel(io, std::move(output.reader), std::move(input.writer));
  child->errors_.assign(errors.reader.release());
  child->errors_.non_blocking(true);
  const pid_t parent = ::getpid();
  const pid_t pid = ::fork();
  if (pid < 0) throw system_failure("start a shell", errno);
  if (pid == 0) {
    become_shell({input.reader.descriptor(), output.writer.descriptor(), errors.writer.descriptor()}, pointers.data(),
                 end_signal, parent);
  }
  child->pid_ = pid;
  child->await_errors();
  return child;
}

void ExecChild::await_errors() {
  errors_.async_wait(asio::posix::descriptor_base::wait_read, [weak = weak_from_this()](std::error_code error) {
    if (const auto self = weak.lock(); self && !error && self->relay_errors()) self->await_errors();
  });
}

// False at their end.
bool ExecChild::relay_errors() {
  std::array<char, 65536> text{};  // All that a pipe holds.
  std::error_code error;
  const auto size = errors_.read_some(asio::buffer(text), error);
  for (const char letter : std::string_view{text.data(), size}) {
    if (letter != '\n') line_ += letter;
    if (letter == '\n' || line_.size() == longest_error_line) relay_line();
  }
  return !error || error == asio::error::would_block;
}

void ExecChild::relay_line() {
  if (line_.ends_with('\r')) line_.pop_back();  // ssh ends its lines for a raw terminal.
  std::fprintf(stderr, "%s\n", printable(line_).c_str());
  if (!trim(line_).empty()) last_lines_.push_back(printable(trim(line_).substr(0, quoted_error_size)));
  if (last_lines_.size() > quoted_error_lines) last_lines_.erase(last_lines_.begin());
  line_.clear();
}

bool ExecChild::wait_for_exit(std::chrono::milliseconds time) {
  const auto deadline = std::chrono::steady_clock::now() + time;
  while (pid_ != 0) {
    int status = 0;
    const pid_t result = ::waitpid(pid_, &status, WNOHANG);
    if (result > 0) status_ = status;
    if (result != 0) pid_ = 0;
    relay_errors();
    if (pid_ == 0 || std::chrono::steady_clock::now() >= deadline) break;
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
  }
  if (pid_ == 0 && !line_.empty()) relay_line();
  return pid_ == 0;
}

std::string ExecChild::fate() {
  wait_for_exit(std::chrono::seconds{2});
  const auto words = join(last_lines_, " / ");
  if (!status_) return words.empty() ? "" : "said: " + words;
  const int status = *status_;
  return (WIFEXITED(status) ? "ended with status " + std::to_string(WEXITSTATUS(status))
                            : "was ended by signal " + std::to_string(WTERMSIG(status))) +
         (words.empty() ? "" : " after saying: " + words);
}

void ExecChild::end(std::chrono::milliseconds grace) {
  if (channel_) channel_->close();
  if (wait_for_exit(grace)) return;
  for (const int number : {end_signal_, SIGKILL}) {
    for (const pid_t member : with_descendants(pid_)) ::kill(member, number);
    if (wait_for_exit(std::chrono::seconds{5})) return;
  }
}

std::unique_ptr<Route> exec_route(asio::io_context& io, std::string command) {
  return std::make_unique<ExecRoute>(io, std::move(command));
}

}  // namespace sonde
