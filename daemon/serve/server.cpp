#include "daemon/serve/server.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "common/base/ids.hpp"
#include "common/options/values.hpp"
#include "daemon/capture/budget.hpp"
#include "daemon/serve/snapshot_handler.hpp"
#include "daemon/sources/log.hpp"

namespace sonde {
namespace {

constexpr std::chrono::seconds request_deadline{10};
constexpr std::chrono::milliseconds last_words_time{200};
constexpr std::size_t longest_recording_id = 64;

std::string_view without_port(std::string_view address) { return address.substr(0, address.rfind(':')); }

bool may_give_way(const Session& session, const wire::Request& request) {
  return !session.is_attached() && (request.take_over || !session.has_arrived());
}

}  // namespace

Server::Server(asio::io_context& io, ServerSettings settings, Backend& backend)
    : io_{io}, settings_{std::move(settings)}, backend_{backend}, run_id_{new_uuid()} {}

Server::~Server() {
  for (const auto& client : clients_) client.link->close();
}

// Connections.

void Server::admit(const Connection& connection, ConnectionOwner owner) {
  if (clients_.size() == most_clients) evict_a_client();
  const auto& address = connection.address;
  const auto link = std::make_shared<Link>(io_, connection.channel, "the host at " + address, wire::largest_request);
  const auto client = clients_.insert(clients_.end(), {address, link, std::move(owner), Alarm{io_}});
  await_request(client, request_deadline);
  link->send(wire::encode(greeting_for(*client)));
  link->start({[this, client](const wire::Frame& frame) { on_frame(client, frame); },
               [this, client] { on_idle(client); },
               [this, client](const std::string& reason) { disconnect(client, reason); }});
}

wire::Greeting Server::greeting_for(const Client& client) const {
  wire::Greeting greeting;
  greeting.hostname = backend_.hostname();
  greeting.boot_id = backend_.boot_id();
  greeting.run_id = run_id_;
  greeting.keeps_ns = static_cast<std::uint64_t>(settings_.abandon_after.count()) * 1'000'000;
  greeting.capabilities = backend_.capabilities();
  greeting.capabilities.emplace_back(wire::capability::snapshot_fetch);
  if (client.owner.on_call_back) greeting.capabilities.emplace_back(wire::capability::call_back);
  greeting.call_back_token = client.owner.call_back_token;

  // A release host resumes only the one recording that is named, and has not yet said which is its own.
  const auto likelihood = [&](const Session& session) {
    return std::tuple{session.is_for_release_host(), without_port(session.address()) == without_port(client.address),
                      !session.is_attached()};
  };
  const Session* likeliest = nullptr;
  for (const auto& session : sessions_) {
    greeting.recording_ids.push_back(session->id());
    if (likeliest == nullptr || likelihood(*session) >= likelihood(*likeliest)) likeliest = session.get();
  }
  if (likeliest != nullptr) greeting.recording_id = likeliest->id();
  return greeting;
}

// The oldest that is not being served goes, or else the oldest that has no session.
void Server::evict_a_client() {
  static_assert(most_sessions < most_clients);
  const auto claim = [](const Client& client) {
    return std::pair{client.is<Client::InSession>(), client.is<Client::Handled>()};
  };
  disconnect(std::ranges::min_element(clients_, {}, claim), "too many connections; closed the oldest idle one");
}

void Server::await_request(ClientHandle client, std::chrono::milliseconds time) {
  client->deadline.set(time, [this, client] { disconnect(client, client->address + " asked for nothing"); });
}

void Server::on_frame(ClientHandle client, const wire::Frame& frame) {
  try {
    if (frame.type == wire::FrameType::call_back && client->owner.on_call_back) {
      client->owner.on_call_back(host_message<wire::CallBack>(frame).token);
    } else if (frame.type == wire::FrameType::release) {
      if (!client->is<Client::Released>()) release(client, host_message<wire::Release>(frame));
    } else if (Session* session = client->session()) {
      const auto before = session->acknowledged();
      session->take(frame);
      if (session->acknowledged() != before) client->was_used = true;
      session->pump();
    } else if (RequestHandler* handler = client->handler()) {
      handler->on_frame(frame);
    } else if (frame.type == wire::FrameType::ask_pmus) {
      if (!client->is<Client::Greeted>()) return;
      client->state = Client::KnowsPmus{};
      client->link->send(wire::encode(backend_.pmus()));
      await_request(client, Link::long_timeout);
    } else if (client->is<Client::Greeted>() || client->is<Client::KnowsPmus>()) {
      answer(client, frame);
    }
  } catch (const std::exception& error) {
    refuse(client, error.what());
  }
}

void Server::on_idle(ClientHandle client) {
  if (Session* session = client->session()) return session->pump();
  try {
    if (RequestHandler* handler = client->handler()) handler->on_idle();
  } catch (const std::exception& error) {
    refuse(client, error.what());
  }
}

void Server::answer(ClientHandle client, const wire::Frame& request) {
  using wire::FrameType;
  Link& link = *client->link;
  client->state = Client::Finished{};
  client->deadline.cancel();
  link.watch(Link::long_timeout);
  if (request.type == FrameType::request) return start_session(client, host_message<wire::Request>(request));
  if (request.type == FrameType::resume) return resume_session(client, host_message<wire::Resume>(request));
  client->was_used = true;
  if (request.type == FrameType::list) {
    link.send(wire::encode(backend_.event_names()));
    return link.finish();
  }
  Client::Handled handler;
  if (request.type == FrameType::count_request) {
    handler = backend_.count(host_message<wire::CountRequest>(request), link);
  } else if (auto* snapshots = backend_.snapshots()) {
    handler = snapshot_handler(io_, *snapshots, request, link);
  }
  if (!handler) {
    throw SetupError{"this daemon does not offer that", "for snapshots, start it with --flight; else upgrade it"};
  }
  client->state = std::move(handler);
}

void Server::release(ClientHandle client, const wire::Release& release) {
  if (Session* session = find_session(release.recording_id)) {
    if (client->session() == session && !session->is_recording()) client->was_used = true;
    end_session(*session, "has ended");
  }
  if (client->is<Client::InSession>()) detach(client, client->address + " released another recording");
  client->state = Client::Released{};
  client->link->send(wire::encode(release));
}

void Server::refuse(ClientHandle client, const std::string& text) {
  if (client->is<Client::InSession>()) detach(client, text);
  log_limited("refused " + client->address + ": " + text);
  send_refusal(client, text);
}

void Server::send_refusal(ClientHandle client, const std::string& text) {
  client->state = Client::Finished{};
  client->was_used = false;
  client->link->send(wire::encode(wire::Refusal{text}));
  client->link->finish();
  client->deadline.set(request_deadline, [this, client, text] { disconnect(client, text); });
}

void Server::disconnect(ClientHandle client, const std::string& reason) {
  if (client->is<Client::InSession>()) detach(client, reason);
  if (client->is<Client::Greeted>() && !client->owner.on_close) log_limited(reason);
  client->link->close();
  const auto on_close = std::move(client->owner.on_close);
  const bool was_used = client->was_used;
  clients_.erase(client);
  if (on_close) on_close(reason, was_used);
}

// Sessions.

Session* Server::find_session(const std::string& id) const {
  const auto found = std::ranges::find(sessions_, id, &Session::id);
  return found != sessions_.end() ? found->get() : nullptr;
}

Server::ClientHandle Server::client_of(const Session& session) {
  return std::ranges::find(clients_, &session, &Client::session);
}

// First one whose start never arrived, since no host has a file of it.
Session* Server::session_to_give_way(const wire::Request& request, bool must_free_a_feed) const {
  Session* choice = nullptr;
  for (const auto& session : sessions_) {
    if (!may_give_way(*session, request) || (must_free_a_feed && !session->is_recording())) continue;
    if (choice == nullptr || (choice->has_arrived() && !session->has_arrived())) choice = session.get();
  }
  return choice;
}

std::string Server::advice_on_absent_hosts() const {
  const auto absent = std::ranges::find(sessions_, false, &Session::is_attached);
  if (absent == sessions_.end()) return "";
  return ". This device is being recorded from " + (*absent)->address() + ", which lost its link and has " +
         time_text((*absent)->time_to_return()) +
         " to return; continue that recording with 'sonde record --resume FILE', or end it with --take-over";
}

// Until the backend has accepted the request, only its lack of room ends another recording.
void Server::start_session(ClientHandle client, wire::Request request) {
  if (!is_serving()) throw SetupError{"sonded is exiting", "start it again"};
  if (request.recording_id.empty()) request.recording_id = new_uuid();
  Session* const same = find_session(request.recording_id);
  // A release host that has heard nothing asks again, if the greeting named another's recording.
  if (same != nullptr && same->acknowledged() == 0) return resume_session(client, {same->id(), 0});
  if (same != nullptr || request.recording_id.size() > longest_recording_id) {
    throw SetupError{"the recording's ID is in use, or too long", "start a new recording"};
  }
  if (sessions_.size() == most_sessions && session_to_give_way(request, false) == nullptr) {
    throw SetupError{"this device is being recorded " + std::to_string(most_sessions) + " times, which is its limit",
                     "wait until one has ended" + advice_on_absent_hosts()};
  }
  for (const auto& other : sessions_) other->offer_way(may_give_way(*other, request));
  const auto make_way = [&](bool must_free_a_feed) {
    Session* const session = session_to_give_way(request, must_free_a_feed);
    if (session != nullptr) end_session(*session, "gave way to another");
    return session != nullptr;
  };
  std::unique_ptr<Session> session;
  try {
    session = std::make_unique<Session>(
        io_, backend_, request, [&] { return make_way(true); }, settings_.link_timeout,
        Session::Handlers{[this](Session& late, const std::string& how) { end_session(late, how); },
                          [this](Session& failed, const std::string& reason) { fail_session(failed, reason); }});
  } catch (const NoRoom& error) {
    throw std::runtime_error{error.what() + advice_on_absent_hosts()};
  }
  while ((request.take_over || sessions_.size() == most_sessions) && make_way(false)) continue;
  attach(client, *sessions_.emplace_back(std::move(session)), 0);
  log_status(client->session(), "recording for " + client->address);
}

void Server::resume_session(ClientHandle client, const wire::Resume& resume) {
  Session* const session = find_session(resume.recording_id);
  if (session == nullptr) throw SetupError{"this device no longer holds that recording", "start a new one"};
  attach(client, *session, resume.sequence);
  log_status(session, "resumed the recording for " + client->address);
}

// The host may know that a link is dead before we do.
void Server::attach(ClientHandle client, Session& session, std::uint64_t sequence) {
  session.attach(*client->link, client->address, sequence);
  if (const auto former = client_of(session); former != clients_.end()) {
    send_refusal(former, "the recording was resumed from " + client->address + "; follow it there");
  }
  client->state = Client::InSession{&session};
}

void Server::detach(ClientHandle client, const std::string& reason) {
  Session& session = *client->session();
  client->state = Client::Finished{};
  const auto time = settings_.abandon_after;
  if (time.count() == 0 || !is_serving()) {
    return end_session(session, "is abandoned: " + reason);
  }
  session.detach(time);
  log_status(&session, "warning: " + reason + "; the recording goes on, and waits " + time_text(time) + " for it");
}

// `reason` may belong to the session's feed.
void Server::fail_session(Session& session, const std::string& reason) {
  const auto text = reason;  // NOLINT(performance-unnecessary-copy-initialization)
  const auto client = client_of(session);
  end_session(session, "failed: " + text);
  if (client != clients_.end()) refuse(client, text);
}

void Server::end_session(Session& session, const std::string& how) {
  if (const auto client = client_of(session); client != clients_.end()) client->state = Client::Finished{};
  const auto text = "the recording for " + session.address() + " " + how;
  std::erase_if(sessions_, [&](const auto& each) { return each.get() == &session; });
  log_status(nullptr, text);
  exit_if_drained();
}

void Server::shut_down(std::function<void()> done) {
  bool has_last_words = false;
  for (const auto& client : clients_) {
    if (client.handler() != nullptr && client.handler()->wind_up()) has_last_words = true;
  }
  for (std::size_t i = sessions_.size(); i-- > 0;) {
    Session& session = *sessions_[i];
    session.is_attached() ? session.shut_down() : end_session(session, "is abandoned: sonded was told to exit");
  }
  if (sessions_.empty() && !has_last_words) {
    state_ = Exiting{Alarm{io_}};
    return done();
  }
  state_ = Draining{std::move(done)};
  exit_if_drained();
}

// A moment later, so that the hosts hear our last answers.
void Server::exit_if_drained() {
  auto* draining = std::get_if<Draining>(&state_);
  if (draining == nullptr || !sessions_.empty()) return;
  auto done = std::move(draining->done);
  state_.emplace<Exiting>(Exiting{Alarm{io_}}).last_words.set(last_words_time, std::move(done));
}

void Server::log(const std::string& text) const {
  if (settings_.logs) log_line(text);
}

void Server::log_limited(const std::string& text) {
  if (const auto line = log_limit_.admit(text, std::chrono::steady_clock::now())) log(*line);
}

// The status is one line, which must not hide the other recordings.
void Server::log_status(const Session* subject, const std::string& text) const {
  log(text);
  std::string others;
  for (const auto& session : sessions_) {
    if (session.get() != subject) others += (others.empty() ? "; still recording for " : ", ") + session->address();
  }
  settings_.on_status(text + others);
}

}  // namespace sonde
