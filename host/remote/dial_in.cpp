#include "host/remote/dial_in.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include <asio/io_context.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/read.hpp>
#include <asio/write.hpp>

#include "common/base/error.hpp"
#include "common/base/ids.hpp"
#include "common/base/text.hpp"
#include "common/link/alarm.hpp"
#include "common/link/listener.hpp"
#include "common/options/values.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/control.hpp"

namespace sonde {
namespace {

using LocalSocket = asio::local::stream_protocol::socket;

// Twice the longest pause between a device's calls.
constexpr std::chrono::seconds call_deadline{60};
constexpr std::size_t most_waiting_commands = 64;
// A command opens with the device's name, padded with zeros.
constexpr std::size_t name_field_size = 256;

class ListenRoute final : public Route {
 public:
  ListenRoute(asio::io_context& io, NetworkAddress address, Trust trust)
      : io_{io}, address_{std::move(address)}, trust_{std::move(trust)} {}

  std::string name() const override { return "listen://" + address_.text(); }
  bool is_open_to_all() const override { return true; }

  void open(Handlers handlers) override {
    waiting_ = std::move(handlers);
    if (listener_) return;
    constexpr std::size_t most_handshakes = 64;
    const auto take = [this](Connection connection) {
      if (!waiting_) return connection.channel->close();
      std::exchange(waiting_, std::nullopt)->on_connection(std::move(connection));
    };
    const auto say = [](const std::string& text) { print_message("sonde", Priority::info, text); };
    listener_.emplace(io_, address_, trust_, most_handshakes, Listener::Handlers{take, say});
    address_.port = listener_->address().port;
    say("listening on " + listener_->address().text());
  }

 private:
  asio::io_context& io_;
  NetworkAddress address_;
  Trust trust_;
  std::optional<Handlers> waiting_;
  std::optional<Listener> listener_;
};

struct RelayAddress {
  explicit RelayAddress(const std::string& folder) {
    struct stat status {};
    if (::stat(folder.c_str(), &status) != 0) throw system_failure("find the folder " + printable(folder), errno);
    endpoint.path('\0' + ("sonde-listen-" + std::to_string(status.st_dev) + '-' + std::to_string(status.st_ino)));
    folder_owner = status.st_uid;
  }

  asio::local::stream_protocol::endpoint endpoint;
  uid_t folder_owner;
};

std::optional<uid_t> peer_user(LocalSocket& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid;
}

std::shared_ptr<Channel> local_channel(asio::io_context& io, LocalSocket& socket) {
  const auto copy = [&] { return File{::fcntl(socket.native_handle(), F_DUPFD_CLOEXEC, 0)}; };
  return pipe_channel(io, copy(), copy());
}

class RelayRoute final : public Route {
 public:
  RelayRoute(asio::io_context& io, std::string folder, std::string device)
      : io_{io}, folder_{std::move(folder)}, device_{std::move(device)}, answer_{io} {}

  std::string name() const override { return printable("via:" + folder_ + '/' + device_); }

  void open(Handlers handlers) override {
    answer_.set({}, [this, handlers = std::move(handlers)] {
      const RelayAddress address{folder_};
      LocalSocket socket{io_};
      std::error_code error;
      socket.connect(address.endpoint, error);
      // Anybody can take the socket's name, so root too trusts only the folder's owner.
      const auto user = peer_user(socket);
      if (!error && user != ::geteuid() && !(::geteuid() == 0 && user == address.folder_owner)) {
        return handlers.on_failure("another user listens for " + printable(folder_) + "; run this as that user", true);
      }
      auto field = device_;
      field.resize(name_field_size);
      if (!error) asio::write(socket, asio::buffer(field), error);
      if (!error) return handlers.on_connection({local_channel(io_, socket), name(), ""});
      handlers.on_failure("no 'sonde listen' records into " + printable(folder_) +
                              "; start one, or wait for the device's call with the target listen://ADDR:PORT",
                          false);
    });
  }

 private:
  asio::io_context& io_;
  std::string folder_;
  std::string device_;
  Alarm answer_;
};

// One direction of a relayed connection. It reads only when it has written, so a slow end slows the other.
class Splice : public std::enable_shared_from_this<Splice> {
 public:
  Splice(std::shared_ptr<Channel> from, std::shared_ptr<Channel> to) : from_{std::move(from)}, to_{std::move(to)} {}

  void start(Bytes first) {
    buffer_ = std::move(first);
    return buffer_.empty() ? read() : write();
  }

 private:
  void write() {
    to_->write(buffer_, [this, self = shared_from_this()](const std::error_code& error, std::size_t) {
      return error ? close() : read();
    });
  }

  void read() {
    buffer_.resize(16384);
    from_->read_some(buffer_, [this, self = shared_from_this()](const std::error_code& error, std::size_t size) {
      buffer_.resize(size);
      return error ? close() : write();
    });
  }

  void close() {
    from_->close();
    to_->close();
  }

  std::shared_ptr<Channel> from_;
  std::shared_ptr<Channel> to_;
  Bytes buffer_;
};

Bytes opening_with(const wire::Frame& frame) {
  Bytes bytes;
  wire::append_preamble(bytes);
  wire::append_frame(bytes, frame);
  return bytes;
}

void send_refusal(LocalSocket& socket, const std::string& text) {
  std::error_code ignored;  // It fits the socket's buffer, and the command may have left.
  asio::write(socket, asio::buffer(opening_with(wire::encode(wire::Refusal{text}))), ignored);
}

}  // namespace

std::unique_ptr<Route> listen_route(asio::io_context& io, NetworkAddress address, Trust trust) {
  return std::make_unique<ListenRoute>(io, std::move(address), std::move(trust));
}

std::unique_ptr<Route> relay_route(asio::io_context& io, std::string folder, std::string device) {
  return std::make_unique<RelayRoute>(io, std::move(folder), std::move(device));
}

class Relay::Socket : public std::enable_shared_from_this<Socket> {
 public:
  struct LocalCommand {
    LocalSocket socket;
    Alarm deadline;
    // The name, and then the link's preamble, which the device has had from the listener already.
    std::array<char, name_field_size + wire::preamble_size> opening{};
    std::optional<std::string> device{};
  };

  Socket(asio::io_context& loop, const std::string& folder, std::function<void(const std::string&)> on_wait)
      : io{loop}, acceptor_{loop, RelayAddress{folder}.endpoint}, on_wait_{std::move(on_wait)} {}

  void accept() {
    acceptor_.async_accept([this, weak = weak_from_this()](const std::error_code& error, LocalSocket socket) {
      if (weak.expired()) return;
      // Without a descriptor to spare, trying again at once would spin.
      if (error) return pause_.set(std::chrono::seconds{1}, [this] { accept(); });
      accept();
      if (const auto user = peer_user(socket); user != ::geteuid() && user != 0U) return;
      if (waiting.size() == most_waiting_commands)
        return send_refusal(socket, "too many commands wait; try again later");
      admit(std::move(socket));
    });
  }

  void refuse(const std::string& token, const std::string& text) {
    if (const auto command = waiting.extract(token)) send_refusal(command.mapped()->socket, text);
  }

  asio::io_context& io;
  std::map<std::string, std::unique_ptr<LocalCommand>> waiting;  // By token.

 private:
  void admit(LocalSocket socket) {
    const auto token = new_uuid();
    auto& command = *(waiting[token] = std::make_unique<LocalCommand>(LocalCommand{std::move(socket), Alarm{io}}));
    command.deadline.set(call_deadline, [this, token] {
      refuse(token, "no device of that name has called within " + time_text(call_deadline) +
                        "; check the name, with which its files begin, and that the device is up");
    });
    const auto on_opening = [this, weak = weak_from_this(), token, &command](const std::error_code& error,
                                                                             std::size_t) {
      if (weak.expired() || !waiting.contains(token)) return;
      if (error) return static_cast<void>(waiting.erase(token));
      command.device.emplace(command.opening.data(), ::strnlen(command.opening.data(), name_field_size));
      on_wait_(std::string{*command.device});
    };
    asio::async_read(command.socket, asio::buffer(command.opening), on_opening);
  }

  asio::local::stream_protocol::acceptor acceptor_;
  Alarm pause_{io};
  std::function<void(const std::string&)> on_wait_;
};

Relay::Relay(asio::io_context& io, const std::string& folder, std::function<void(const std::string&)> on_wait)
    : socket_{std::make_shared<Socket>(io, folder, std::move(on_wait))} {
  socket_->accept();
}

Relay::~Relay() = default;

std::vector<std::string> Relay::tokens_for(const std::string& device) const {
  std::vector<std::string> tokens;
  for (const auto& [token, command] : socket_->waiting) {
    if (command->device == device) tokens.push_back(token);
  }
  return tokens;
}

void Relay::join(const std::string& device, const std::string& token, const wire::Frame& greeting,
                 const std::shared_ptr<Channel>& channel) {
  const auto found = socket_->waiting.find(token);
  if (found == socket_->waiting.end() || found->second->device != device) return channel->close();
  const auto local = local_channel(socket_->io, socket_->waiting.extract(found).mapped()->socket);
  std::make_shared<Splice>(channel, local)->start(opening_with(greeting));
  std::make_shared<Splice>(local, channel)->start({});
}

void Relay::refuse(const std::string& token, const std::string& text) { socket_->refuse(token, text); }

}  // namespace sonde
