#include "daemon/serve/server.hpp"

#include <algorithm>
#include <utility>

#include "common/base/ids.hpp"
#include "common/options/values.hpp"
#include "daemon/serve/snapshot_handler.hpp"
#include "daemon/sources/log.hpp"

namespace sonde {
namespace {

constexpr std::size_t most_clients = 16;
constexpr std::chrono::seconds question_deadline{10};
constexpr std::chrono::seconds shutdown_patience{10};
constexpr std::chrono::milliseconds last_words_time{200};
constexpr std::chrono::seconds longest_shutdown{60};

}  // namespace

Server::Server(asio::io_context& io, const ServerSettings& settings, Backend& backend)
    : io_{io}, settings_{settings}, backend_{backend}, run_id_{new_uuid()}, abandonment_{io}, wake_{io, [this] {
                                                                                                      pump();
                                                                                                    }} {}

Server::~Server() {
  for (const auto& client : clients_) client.link->close();
}

void Server::log_status(const std::string& text) const {
  log(text);
  settings_.on_status(text);
}

void Server::log(const std::string& text) const {
  if (settings_.logs) log_line(text);
}

void Server::log_limited(const std::string& text) {
  if (const auto line = log_limit_.admit(text, std::chrono::steady_clock::now())) log(*line);
}

void Server::admit(const Connection& connection, OnClose on_close) {
  if (clients_.size() == most_clients) make_room();
  const auto& address = connection.address;
  const auto link = std::make_shared<Link>(io_, connection.channel, "the host at " + address, wire::largest_request);
  const auto client = clients_.insert(clients_.end(), {address, link, std::move(on_close), Alarm{io_}});
  client->deadline.set(question_deadline, [this, client] { drop(client, client->address + " asked for nothing"); });
  link->send(
      wire::encode(wire::Greeting{backend_.hostname(), backend_.boot_id(), run_id_, delivery_ ? delivery_->id() : "",
                                  static_cast<std::uint64_t>(settings_.abandon_after.count()) * 1'000'000}));
  link->start({[this, client](const wire::Frame& frame) { on_frame(client, frame); },
               [this, client] { on_idle(client); },
               [this, client](const std::string& reason) { drop(client, reason); }});
}

// The oldest that is not being served goes, or else the oldest handler.
void Server::make_room() {
  auto victim = clients_.end();
  for (auto client = clients_.begin(); client != clients_.end(); ++client) {
    if (!holds(client) && (victim == clients_.end() || (victim->handler && !client->handler))) victim = client;
  }
  drop(victim, "too many connections; closed the oldest idle one");
}

void Server::on_frame(Handle client, const wire::Frame& frame) {
  try {
    if (frame.type == wire::FrameType::release) {
      if (std::exchange(client->released, true)) return;  // Answers that it never read would pile up here.
      const auto message = host_message<wire::Release>(frame);
      client->recorded = client->recorded || holds(client);
      if (delivery_ && delivery_->id() == message.recording_id) release("has ended");
      client->link->send(wire::encode(message));
    } else if (holds(client)) {
      const auto before = delivery_->acknowledged();
      delivery_->take(frame);
      if (delivery_->acknowledged() != before) note_progress(client);
      pump();
    } else if (client->handler) {
      client->handler->on_frame(frame);
    } else if (frame.type == wire::FrameType::ask_pmus) {
      if (client->served || std::exchange(client->knows_pmus, true)) return;
      client->link->send(wire::encode(backend_.pmus()));
      client->deadline.set(Link::long_timeout,
                           [this, client] { drop(client, client->address + " asked for nothing"); });
    } else if (!std::exchange(client->served, true)) {
      answer(client, frame);
    }
  } catch (const std::exception& error) {
    refuse(client, error.what());
  }
}

void Server::on_idle(Handle client) {
  if (holds(client)) return pump();
  try {
    if (client->handler) client->handler->on_idle();
  } catch (const std::exception& error) {
    refuse(client, error.what());
  }
}

void Server::answer(Handle client, const wire::Frame& question) {
  client->deadline.cancel();
  client->link->watch(Link::long_timeout);
  if (question.type == wire::FrameType::request) return start_recording(client, host_message<wire::Request>(question));
  if (question.type == wire::FrameType::resume) return resume_recording(client, host_message<wire::Resume>(question));
  if (question.type == wire::FrameType::list) {
    client->link->send(wire::encode(backend_.event_names()));
    return client->link->finish();
  }
  if (question.type == wire::FrameType::count_request) {
    client->handler = backend_.count(host_message<wire::CountRequest>(question), *client->link);
    return;
  }
  if (auto* snapshots = backend_.snapshots()) client->handler = snapshot_handler(*snapshots, question, *client->link);
  if (!client->handler) {
    throw SetupError{"this daemon does not offer that", "for snapshots, start it with --flight; else upgrade it"};
  }
}

void Server::check_free(const wire::Request& request) const {
  if (shutting_down_) throw SetupError{"sonded is exiting", "start it again"};
  if (!delivery_) return;
  const auto cause = "this device is being recorded from " + holder_address_;
  if (holder_) throw SetupError{cause, "wait until that has ended"};
  if (delivery_->has_arrived() && !request.take_over) {
    throw SetupError{cause + ", which lost its link and has " + time_text(abandonment_.time_left()) + " to return",
                     "continue that recording with 'sonde record --resume FILE', or end it with --take-over"};
  }
}

void Server::start_recording(Handle client, wire::Request request) {
  check_free(request);
  if (request.recording_id.empty()) request.recording_id = new_uuid();
  const auto make_way = [this] {
    if (!delivery_) return false;
    release("gave way to another");
    return true;
  };
  auto feed =
      backend_.record(request, {[this] { pump(); }, [this](const std::string& reason) { fail(reason); }}, make_way);
  make_way();
  delivery_.emplace(request, backend_, std::move(feed), settings_.link_timeout);
  log_status("recording for " + client->address);
  hand_to(client, 0);
}

void Server::resume_recording(Handle client, const wire::Resume& resume) {
  if (!delivery_ || delivery_->id() != resume.recording_id) {
    throw SetupError{"this device no longer holds that recording", "start a new one"};
  }
  hand_to(client, resume.sequence);
  log_status("resumed the recording for " + client->address);
}

// The host may know that a link is dead before we do.
void Server::hand_to(Handle client, std::uint64_t sequence) {
  delivery_->attach(*client->link, sequence);
  if (const auto former = std::exchange(holder_, client)) {
    dismiss(*former, "the recording was resumed from " + client->address + "; follow it there");
  }
  holder_address_ = client->address;
  if (!shutting_down_) abandonment_.cancel();
  wake_.request();
}

void Server::pump() {
  try {
    if (delivery_ && delivery_->pump()) wake_.request();
  } catch (const std::exception& error) {
    fail(error.what());
  }
}

void Server::fail(const std::string& reason) {
  const auto holder = holder_;
  release("failed: " + reason);
  if (holder) refuse(*holder, reason);
}

void Server::lose_holder(const std::string& reason) {
  delivery_->detach();
  holder_.reset();
  const auto time = settings_.abandon_after;
  if (time.count() == 0 || shutting_down_) return release("is abandoned: " + reason);
  log_status("warning: " + reason + "; the recording goes on, and waits " + time_text(time) + " for it");
  abandonment_.set(time, [this, time] { release("is abandoned: it did not return within " + time_text(time)); });
  wake_.request();
}

void Server::release(const std::string& how) {
  delivery_.reset();
  holder_.reset();
  abandonment_.cancel();
  log_status("the recording for " + holder_address_ + " " + how);
  // A moment later, so that the host hears our answer.
  if (shutting_down_) abandonment_.set(std::chrono::milliseconds{50}, std::exchange(on_shut_down_, {}));
}

void Server::refuse(Handle client, const std::string& text) {
  if (holds(client)) lose_holder(text);
  log_limited("refused " + client->address + ": " + text);
  dismiss(client, text);
}

void Server::dismiss(Handle client, const std::string& text) {
  client->handler.reset();
  client->served = true;
  client->recorded = false;
  client->link->send(wire::encode(wire::Refusal{text}));
  client->link->finish();
  client->deadline.set(question_deadline, [this, client, text] { drop(client, text); });
}

void Server::drop(Handle client, const std::string& reason) {
  if (holds(client)) lose_holder(reason);
  if (!client->served && !client->knows_pmus && !client->on_close) log_limited(reason);
  client->link->close();
  const auto on_close = std::move(client->on_close);
  const bool recorded = client->recorded;
  clients_.erase(client);
  if (on_close) on_close(reason, recorded);
}

void Server::shut_down(std::function<void()> done) {
  shutting_down_ = true;
  bool has_last_words = false;
  for (const auto& client : clients_) has_last_words = (client.handler && client.handler->wind_up()) || has_last_words;
  if (!delivery_) return has_last_words ? abandonment_.set(last_words_time, std::move(done)) : done();
  on_shut_down_ = std::move(done);
  if (!holder_) return release("is abandoned: sonded was told to exit");
  delivery_->stop("sonded was told to exit");
  last_call_ = std::chrono::steady_clock::now() + longest_shutdown;
  await_the_rest();
}

void Server::note_progress(Handle client) {
  client->recorded = true;
  if (shutting_down_ && std::chrono::steady_clock::now() + shutdown_patience <= last_call_) await_the_rest();
}

void Server::await_the_rest() {
  abandonment_.set(shutdown_patience, [this] { release("is cut: sonded must exit"); });
}

}  // namespace sonde
