#include "host/capture/conversation.hpp"

#include <asio/connect.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/link/link.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/control.hpp"

namespace sonde {
namespace {

using asio::ip::tcp;

constexpr std::chrono::seconds connect_deadline{10};
// A recording daemon sends five watermarks a second, but a slow device takes long to enable thousands of events.
constexpr std::chrono::seconds silence_deadline{120};

SetupError unreachable(const NetworkAddress& device, const std::error_code& error) {
  const auto port = std::to_string(device.port);
  return {"cannot connect to " + device.text() + ": " + error.message(),
          error == asio::error::connection_refused
              ? "start the daemon there (sonded --listen 0.0.0.0:" + port + " --insecure), or check the port"
              : "check the address, the cable and any firewall"};
}

}  // namespace

class Conversation::Loop {
 public:
  explicit Loop(NetworkAddress device) : device_{std::move(device)} {}

  void run(const wire::Frame& question, const Handlers& handlers) {
    std::error_code error;
    const auto endpoints =
        tcp::resolver{io_}.resolve(device_.host, std::to_string(device_.port), tcp::resolver::numeric_service, error);
    if (error)
      throw SetupError{"cannot find the host '" + device_.host + "': " + error.message(),
                       "check the name, or give its address"};
    asio::signal_set signals{io_, SIGINT, SIGTERM, SIGHUP};
    watch_signals(signals, handlers);
    expect_within(connect_deadline, unreachable(device_, asio::error::timed_out));
    asio::async_connect(socket_, endpoints, [&](const std::error_code& failure, const tcp::endpoint&) {
      if (failure) throw unreachable(device_, failure);
      talk(question, handlers);
    });
    io_.run();
  }

  void send(const wire::Frame& frame) { link_->send(frame); }

  void request_stop() {
    asio::post(io_, [this] {
      if (link_) link_->send(wire::encode(wire::Stop{}));
    });
  }

 private:
  void talk(const wire::Frame& question, const Handlers& handlers) {
    const auto name = "sonded at " + device_.text();
    const SetupError silent{name + " has been silent for " + std::to_string(silence_deadline.count()) + " s",
                            "check the device and the link"};
    expect_within(silence_deadline, silent);
    link_ = std::make_shared<Link>(std::move(socket_), device_.text(), wire::max_payload_size);
    const auto on_frame = [this, &handlers, name, silent](const wire::Frame& frame) {
      if (const auto refusal = wire::decode<wire::Refusal>(frame))
        throw std::runtime_error{name + ": " + printable(refusal->text)};
      if (!handlers.on_frame(frame)) return expect_within(silence_deadline, silent);
      link_->finish();  // Starts the write of a last answer, which is small enough to leave at once.
      link_->close();
      io_.stop();
    };
    link_->start({on_frame, {}, [](const std::string& reason) { throw std::runtime_error{reason}; }});
    link_->send(question);
  }

  void expect_within(std::chrono::seconds time, const SetupError& otherwise) {
    deadline_.expires_after(time);
    deadline_.async_wait([this, otherwise](const std::error_code& error) {
      if (!error && deadline_.expiry() <= std::chrono::steady_clock::now()) throw SetupError{otherwise};
    });
  }

  void watch_signals(asio::signal_set& signals, const Handlers& handlers) {
    signals.async_wait([this, &signals, &handlers](const std::error_code& error, int) {
      if (error) return;
      // `timeout` signals both the process and its group, which is one request and not two.
      const auto now = std::chrono::steady_clock::now();
      const bool repeated = interrupted_ && now - *interrupted_ > std::chrono::milliseconds{200};
      if (!link_ || !handlers.on_interrupt || repeated) throw std::runtime_error{"interrupted"};
      if (!interrupted_) {
        interrupted_ = now;
        handlers.on_interrupt();
        request_stop();
      }
      watch_signals(signals, handlers);
    });
  }

  NetworkAddress device_;
  asio::io_context io_;
  tcp::socket socket_{io_};
  asio::steady_timer deadline_{io_};
  std::shared_ptr<Link> link_;
  std::optional<std::chrono::steady_clock::time_point> interrupted_;
};

Conversation::Conversation(NetworkAddress device) : loop_{std::make_unique<Loop>(std::move(device))} {}
Conversation::~Conversation() = default;

void Conversation::run(const wire::Frame& question, const Handlers& handlers) { loop_->run(question, handlers); }
void Conversation::send(const wire::Frame& frame) { loop_->send(frame); }
void Conversation::request_stop() { loop_->request_stop(); }

NetworkAddress parse_target(const std::string& text) {
  auto address =
      text.find('/') == std::string::npos && !text.starts_with("exec:") ? parse_address(text) : NetworkAddress{};
  if (address.host.empty()) throw UsageError{"'" + text + "' is not a target", "give HOST, HOST:PORT or [IPv6]:PORT"};
  return address;
}

}  // namespace sonde
