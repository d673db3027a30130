#pragma once

#include <list>

#include "common/link/alarm.hpp"
#include "common/link/rate_limit.hpp"
#include "daemon/capture/pump.hpp"
#include "daemon/serve/backend.hpp"
#include "daemon/serve/delivery.hpp"

namespace sonde {

struct ServerSettings {
  // How long a recording waits for its host to come back. With 0, it ends with its link.
  std::chrono::milliseconds abandon_after = std::chrono::minutes{10};
  std::chrono::milliseconds link_timeout = Link::default_timeout;
  bool logs = true;
  // Told each change in who holds the device.
  std::function<void(const std::string&)> on_status = [](const std::string&) {};
};

// Answers the hosts that have got in, and holds the device for one recording at a time.
class Server {
 public:
  Server(asio::io_context& io, const ServerSettings& settings, Backend& backend);
  ~Server();

  // Told why the connection ended, and whether it got a recording any further.
  using OnClose = std::function<void(const std::string& reason, bool recorded)>;
  void admit(const Connection& connection, OnClose on_close = {});
  // Ends the recording, and calls `done` when its host has the rest or has had its time.
  void shut_down(std::function<void()> done);

 private:
  struct Client {
    std::string address;
    std::shared_ptr<Link> link;
    OnClose on_close;
    Alarm deadline;
    std::unique_ptr<RequestHandler> handler{};
    bool knows_pmus = false;  // It may ask for those before its question.
    bool served = false;      // Its question has come.
    bool recorded = false;
    bool released = false;
  };
  using Handle = std::list<Client>::iterator;
  bool holds(Handle client) const { return holder_ == client; }
  void make_room();
  void on_frame(Handle client, const wire::Frame& frame);
  void on_idle(Handle client);
  void answer(Handle client, const wire::Frame& question);
  void start_recording(Handle client, wire::Request request);
  void resume_recording(Handle client, const wire::Resume& resume);
  void hand_to(Handle client, std::uint64_t sequence);
  void check_free(const wire::Request& request) const;
  void pump();
  void fail(const std::string& reason);
  void note_progress(Handle client);
  void await_the_rest();
  void lose_holder(const std::string& reason);
  void release(const std::string& how);
  void refuse(Handle client, const std::string& text);
  void dismiss(Handle client, const std::string& text);
  void drop(Handle client, const std::string& reason);
  void log(const std::string& text) const;
  void log_limited(const std::string& text);
  void log_status(const std::string& text) const;

  asio::io_context& io_;
  ServerSettings settings_;
  Backend& backend_;
  std::string run_id_;
  std::list<Client> clients_;
  std::optional<Handle> holder_;
  std::string holder_address_;  // The latest one.
  LogRateLimit log_limit_;      // For what a client can cause at will.
  Alarm abandonment_;
  Pump wake_;
  std::function<void()> on_shut_down_;
  std::chrono::steady_clock::time_point last_call_;
  bool shutting_down_ = false;
  std::optional<Delivery> delivery_;
};

}  // namespace sonde
