#include "daemon/serve/service_manager.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include <asio/io_context.hpp>
#include <catch2/catch.hpp>

#include "tests/support/support.hpp"

namespace sonde {
namespace {

// Stands where systemd would, and sets NOTIFY_SOCKET.
class NotifySocket {
 public:
  explicit NotifySocket(std::string name) {
    ::setenv("NOTIFY_SOCKET", name.c_str(), 1);
    if (name.front() == '@') name.front() = '\0';
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    const auto size = offsetof(sockaddr_un, sun_path) + name.copy(address.sun_path, sizeof address.sun_path);
    REQUIRE(::bind(socket_.descriptor(), reinterpret_cast<sockaddr*>(&address), static_cast<socklen_t>(size)) == 0);
  }

  // Empty if nothing has come.
  std::string next() const {
    std::array<std::uint8_t, 4096> bytes{};
    return std::string{as_text(ByteView{bytes}.first(socket_.read_some(bytes).value_or(0)))};
  }

 private:
  File socket_{::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0)};
};

TEST_CASE("the manager is told at a path or at an abstract name") {
  const test::ScratchFolder folder;
  const NotifySocket systemd{GENERATE(as<std::string>{}, "", "@") + folder.path() + "/notify"};
  const ServiceManager manager;
  CHECK(std::getenv("NOTIFY_SOCKET") == nullptr);
  manager.ready();
  manager.status("a host\nMAINPID=1");
  manager.stopping();
  CHECK(systemd.next() == "READY=1");
  CHECK(systemd.next() == "STATUS=a host\\x0aMAINPID=1");
  CHECK(systemd.next() == "STOPPING=1");
}

TEST_CASE("the watchdog is fed only while the loop turns") {
  const test::ScratchFolder folder;
  const NotifySocket systemd{folder.path() + "/notify"};
  ::setenv("WATCHDOG_USEC", "4000", 1);
  ::setenv("WATCHDOG_PID", std::to_string(::getpid()).c_str(), 1);
  const ServiceManager manager;
  asio::io_context io;
  auto feeding = manager.feed_watchdog(io);
  CHECK(systemd.next() == "WATCHDOG=1");
  ::usleep(20'000);
  CHECK(systemd.next().empty());
  io.run_one();
  CHECK(systemd.next() == "WATCHDOG=1");
  feeding.reset();
  io.run();
  CHECK(systemd.next().empty());
}

TEST_CASE("what was meant for another process is left alone") {
  const test::ScratchFolder folder;
  const NotifySocket systemd{folder.path() + "/notify"};
  const auto parent = std::to_string(::getppid());
  for (const char* name : {"WATCHDOG_PID", "LISTEN_PID"}) ::setenv(name, parent.c_str(), 1);
  for (const char* name : {"WATCHDOG_USEC", "LISTEN_FDS"}) ::setenv(name, "1", 1);
  const ServiceManager manager;
  asio::io_context io;
  CHECK(manager.feed_watchdog(io) == nullptr);
  CHECK_FALSE(manager.has_sockets());
  for (const char* name : {"WATCHDOG_PID", "LISTEN_PID", "WATCHDOG_USEC", "LISTEN_FDS"}) {
    CHECK(std::getenv(name) == nullptr);
  }
}

}  // namespace
}  // namespace sonde
