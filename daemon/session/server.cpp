#include "daemon/session/server.hpp"

#include <list>
#include <utility>

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>

#include "common/link/link.hpp"
#include "common/wire/archive.hpp"
#include "daemon/session/file_sender.hpp"
#include "daemon/session/log.hpp"
#include "daemon/session/recorder.hpp"

namespace sonde {
namespace {

using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr std::size_t largest_request = 256 * 1024;
constexpr std::size_t most_connections = 16;
constexpr auto request_deadline = 10s;
constexpr auto fetch_deadline = 10min;  // The host first reads its recording, to learn which files it needs.
constexpr auto shutdown_deadline = 5s;

struct Client {
  std::string address;
  std::shared_ptr<Link> link;
  asio::steady_timer deadline;
  bool served = false;  // Its one request has come.
};

class Server {
 public:
  Server(const NetworkAddress& address, std::uint64_t memory);
  void run() { io_.run(); }

 private:
  using Handle = std::list<Client>::iterator;
  void listen(const NetworkAddress& address);
  void accept();
  void admit(tcp::socket socket);
  void on_frame(Handle client, const wire::Frame& frame);
  void start_recording(Handle client, const wire::Request& request);
  void pump();
  void pump_recording();
  void pump_files();
  void expect_progress(Handle client, std::chrono::seconds time);
  bool is_held() const { return recorder_ || files_; }
  void release();
  void refuse(Handle client, const std::string& text);
  void drop(Handle client, const std::string& reason);
  void shut_down();

  std::uint64_t memory_;
  asio::io_context io_;
  asio::signal_set signals_{io_, SIGINT, SIGTERM, SIGHUP};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer timer_{io_};
  std::list<Client> clients_;
  Handle holder_;  // Valid while there is a recorder, or its files are being fetched.
  std::unique_ptr<Recorder> recorder_;
  std::unique_ptr<FileSender> files_;
};

Server::Server(const NetworkAddress& address, std::uint64_t memory) : memory_{memory} {
  try {
    const TracingLease clears_what_was_left{log_line};
  } catch (const SetupError& error) {
    log_line(std::string{"warning: "} + error.what());  // It may be mended before a host asks.
  }
  listen(address);
  signals_.async_wait([this](auto, int) { shut_down(); });
  accept();
}

void Server::listen(const NetworkAddress& address) {
  std::error_code error;
  const auto host = address.host.empty() ? "0.0.0.0" : address.host == "localhost" ? "127.0.0.1" : address.host;
  const tcp::endpoint endpoint{asio::ip::make_address(host, error), address.port};
  if (error)
    throw UsageError{"--listen cannot use the address '" + address.host + "'",
                     "give an IP address and a port, such as 0.0.0.0:7447"};
  try {
    acceptor_ = tcp::acceptor{io_, endpoint};
  } catch (const std::system_error& failure) {
    throw SetupError{"cannot listen on " + address.text() + ": " + failure.code().message(),
                     failure.code() == asio::error::address_in_use
                         ? "stop the program that has that port, or choose another"
                         : "choose an address of this device, and a free port"};
  }
  log_line("listening on " + NetworkAddress{host, acceptor_.local_endpoint().port()}.text());
}

void Server::accept() {
  acceptor_.async_accept([this](std::error_code error, tcp::socket socket) {
    if (!acceptor_.is_open()) return;
    if (!error) {
      admit(std::move(socket));
      return accept();
    }
    timer_.expires_after(1s);  // Out of descriptors, most likely: trying again at once would spin.
    timer_.async_wait([this](auto) { accept(); });
  });
}

void Server::admit(tcp::socket socket) {
  if (clients_.size() == most_connections) {
    const auto oldest = clients_.begin();
    drop(is_held() && oldest == holder_ ? std::next(oldest) : oldest,
         "too many connections; closed the oldest idle one");
  }
  std::error_code ignored;
  const auto peer = socket.remote_endpoint(ignored);
  const auto address = NetworkAddress{peer.address().to_string(), peer.port()}.text();
  // Left alone, the kernel would queue megabytes for a stalled host, outside our budget.
  socket.set_option(asio::socket_base::send_buffer_size{128 * 1024}, ignored);
  const auto client = clients_.insert(
      clients_.end(), {address, std::make_shared<Link>(std::move(socket), "the host at " + address, largest_request),
                       asio::steady_timer{io_}});
  expect_progress(client, request_deadline);
  client->link->start({[this, client](const wire::Frame& frame) { on_frame(client, frame); }, [this] { pump(); },
                       [this, client](const std::string& reason) { drop(client, reason); }});
}

// A timer that has already fired cannot be cancelled, so the handler checks that the client is still there.
void Server::expect_progress(Handle client, std::chrono::seconds time) {
  client->deadline.expires_after(time);
  client->deadline.async_wait([this, client, link = client->link](std::error_code error) {
    if (!error && link->is_open() && !(recorder_ && client == holder_))
      drop(client, client->address + " was silent for too long");
  });
}

void Server::on_frame(Handle client, const wire::Frame& frame) {
  if (frame.type == wire::FrameType::stop && recorder_ && client == holder_)
    return recorder_->stop("the host stopped it");
  if (frame.type == wire::FrameType::fetch && files_ && client == holder_) {
    const auto fetch = frame.compressed ? std::nullopt : wire::decode<wire::Fetch>(frame);
    if (!fetch) throw SetupError{"the list of files is malformed", "use a sonde of the same release as this sonded"};
    files_->begin(*fetch);
    return pump();
  }
  if (frame.type != wire::FrameType::request && frame.type != wire::FrameType::list) return;
  if (std::exchange(client->served, true)) return;
  try {
    if (frame.type == wire::FrameType::list) {
      client->link->send(wire::encode(offered_names(find_tracefs())));
      return client->link->finish();
    }
    const auto request = frame.compressed ? std::nullopt : wire::decode<wire::Request>(frame);
    if (!request) throw SetupError{"the request is malformed", "use a sonde of the same release as this sonded"};
    start_recording(client, *request);
  } catch (const std::exception& error) {
    refuse(client, error.what());
  }
}

void Server::start_recording(Handle client, const wire::Request& request) {
  if (is_held())
    throw SetupError{"this device is being recorded from " + holder_->address, "wait until that has ended"};
  recorder_ = std::make_unique<Recorder>(request, memory_, [this] { asio::post(io_, [this] { pump(); }); });
  holder_ = client;
  client->deadline.cancel();
  log_line("recording for " + client->address);
}

void Server::pump() {
  try {
    if (recorder_) pump_recording();
    if (files_) pump_files();
  } catch (const std::exception& error) {
    release();
    refuse(holder_, error.what());
  }
}

void Server::pump_recording() {
  recorder_->work();
  if (!holder_->link->idle()) return;
  for (const auto& frame : recorder_->take_frames()) holder_->link->send(frame);
  if (!recorder_->ended()) return;
  auto files = recorder_->take_files();
  recorder_.reset();
  log_line("the recording for " + holder_->address + " has ended");
  if (!files) return holder_->link->finish();
  files_ = std::make_unique<FileSender>(std::move(*files));
  expect_progress(holder_, fetch_deadline);
}

void Server::pump_files() {
  if (!holder_->link->idle()) return;
  if (const auto frame = files_->next_frame()) {
    holder_->link->send(*frame);
    expect_progress(holder_, fetch_deadline);
  }
  if (!files_->ended()) return;
  files_.reset();
  holder_->link->finish();
}

void Server::release() {
  recorder_.reset();
  files_.reset();
}

void Server::refuse(Handle client, const std::string& text) {
  log_line("refused " + client->address + ": " + text);
  client->link->send(wire::encode(wire::Refusal{text}));
  client->link->finish();
}

void Server::drop(Handle client, const std::string& reason) {
  if (is_held() && client == holder_) {
    log_line((recorder_ ? "the recording is abandoned: " : "the fetching of files is abandoned: ") + reason);
    release();
  } else if (!client->served) {
    log_line(reason);
  }
  client->link->close();
  clients_.erase(client);
  if (!acceptor_.is_open() && !recorder_) io_.stop();
}

// The host gets the rest of its recording, unless it is too slow.
void Server::shut_down() {
  acceptor_.close();
  if (!recorder_) return io_.stop();
  recorder_->stop("sonded was told to exit");
  timer_.expires_after(shutdown_deadline);
  timer_.async_wait([this](auto) { io_.stop(); });
}

}  // namespace

void serve(const NetworkAddress& address, std::uint64_t memory) { Server{address, memory}.run(); }

}  // namespace sonde
