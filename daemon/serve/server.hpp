#pragma once

#include <list>

#include "common/link/rate_limit.hpp"
#include "daemon/serve/session.hpp"

namespace sonde {

struct ServerSettings {
  // How long a recording waits for its host to come back. With 0, it ends with its link.
  std::chrono::milliseconds abandon_after = std::chrono::minutes{10};
  std::chrono::milliseconds link_timeout = Link::default_timeout;
  bool logs = true;
  // Told each change in who records the device.
  std::function<void(const std::string&)> on_status = [](const std::string&) {};
};

// For whoever opened a connection on the daemon's behalf, and may have to open another.
struct ConnectionOwner {
  // Told why the connection ended, and whether the host made use of it.
  std::function<void(const std::string& reason, bool was_used)> on_close{};
  std::function<void(const std::string& token)> on_call_back{};
  std::string call_back_token{};  // Of the CallBack that this connection answers.
};

// Answers the hosts that have got in, and holds a session for each of their recordings.
class Server {
 public:
  static constexpr std::size_t most_sessions = 8;
  static constexpr std::size_t most_clients = 16;

  Server(asio::io_context& io, ServerSettings settings, Backend& backend);
  ~Server();

  void admit(const Connection& connection, ConnectionOwner owner = {});
  // Ends the recordings, and calls `done` when their hosts have the rest or have had their time.
  void shut_down(std::function<void()> done);
  bool is_serving() const { return std::holds_alternative<Serving>(state_); }

 private:
  // One connection. It makes one request, before which it may ask for the PMUs.
  struct Client {
    struct Greeted {};
    struct KnowsPmus {};
    struct InSession {
      Session* session;
    };
    using Handled = std::unique_ptr<RequestHandler>;
    struct Finished {};  // It has had its answer or a refusal, and may still send a Release.
    struct Released {};  // Nothing more is answered, or answers that it never read would pile up here.

    std::string address;
    std::shared_ptr<Link> link;
    ConnectionOwner owner;
    Alarm deadline;
    std::variant<Greeted, KnowsPmus, InSession, Handled, Finished, Released> state{};
    bool was_used = false;

    template <class State>
    bool is() const {
      return std::holds_alternative<State>(state);
    }
    Session* session() const { return is<InSession>() ? std::get<InSession>(state).session : nullptr; }
    RequestHandler* handler() const { return is<Handled>() ? std::get<Handled>(state).get() : nullptr; }
  };
  using ClientHandle = std::list<Client>::iterator;

  struct Serving {};
  struct Draining {
    std::function<void()> done;
  };
  struct Exiting {
    Alarm last_words;
  };

  wire::Greeting greeting_for(const Client& client) const;
  void evict_a_client();
  void await_request(ClientHandle client, std::chrono::milliseconds time);
  void on_frame(ClientHandle client, const wire::Frame& frame);
  void on_idle(ClientHandle client);
  void answer(ClientHandle client, const wire::Frame& request);
  void release(ClientHandle client, const wire::Release& release);
  void refuse(ClientHandle client, const std::string& text);
  void send_refusal(ClientHandle client, const std::string& text);
  void disconnect(ClientHandle client, const std::string& reason);

  Session* find_session(const std::string& id) const;
  ClientHandle client_of(const Session& session);
  Session* session_to_give_way(const wire::Request& request, bool must_free_a_feed) const;
  std::string advice_on_absent_hosts() const;
  void start_session(ClientHandle client, wire::Request request);
  void resume_session(ClientHandle client, const wire::Resume& resume);
  void attach(ClientHandle client, Session& session, std::uint64_t sequence);
  void detach(ClientHandle client, const std::string& reason);
  void fail_session(Session& session, const std::string& reason);
  void end_session(Session& session, const std::string& how);
  void exit_if_drained();

  void log(const std::string& text) const;
  void log_limited(const std::string& text);
  void log_status(const Session* subject, const std::string& text) const;

  asio::io_context& io_;
  ServerSettings settings_;
  Backend& backend_;
  std::string run_id_;
  std::variant<Serving, Draining, Exiting> state_;
  std::list<Client> clients_;                       // Oldest first.
  std::vector<std::unique_ptr<Session>> sessions_;  // Likewise.
  LogRateLimit log_limit_;                          // For what a client can cause at will.
};

}  // namespace sonde
