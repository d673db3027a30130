#include "host/commands/listen/collector.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/ids.hpp"
#include "common/options/capture_status.hpp"
#include "common/wire/archive.hpp"
#include "host/code/symbols/search_paths.hpp"
#include "host/formats/sonde/reader.hpp"

namespace sonde {
namespace {

constexpr std::chrono::seconds answer_deadline{10};
// After that, the file is closed. It is read again if the device does return.
constexpr std::chrono::seconds absence_deadline{60};
constexpr std::size_t most_done_runs = 100'000;
constexpr std::size_t most_held = 16;
constexpr std::size_t longest_id = 64;
constexpr std::size_t longest_device_text = 1000;

std::string text_of(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return error.what();
  }
}

bool is_within_limits(const wire::Greeting& greeting) {
  const auto& ids = greeting.recording_ids;
  return ids.size() <= most_held && std::ranges::all_of(ids, [](const auto& id) { return id.size() <= longest_id; });
}

}  // namespace

Collector::Upload* Collector::Peer::upload() const {
  const auto* uploading = std::get_if<Uploading>(&state);
  return uploading != nullptr ? uploading->upload : nullptr;
}

std::string Collector::Peer::device_name() const { return key_name.empty() ? tame_name(greeting.hostname) : key_name; }

std::string Collector::Peer::run_name() const { return key_name + '/' + greeting.run_id.substr(0, longest_id); }

void Collector::Upload::send(const wire::Frame& frame) const {
  if (peer() != nullptr) (*peer())->link->send(frame);
}

Collector::Collector(asio::io_context& io, RecordingFolder folder, RequestTemplate what,
                     std::chrono::milliseconds link_timeout, Handlers handlers)
    : io_{io},
      folder_{std::move(folder)},
      what_{std::move(what)},
      link_timeout_{link_timeout},
      handlers_{std::move(handlers)},
      syncers_{io, 4},
      readers_{io, 2} {
  const auto on_wait = [this](const std::string& device) {
    for (const auto& peer : peers_) {
      if (peer.upload() != nullptr && peer.device_name() == device && ask_for_call_backs(peer)) return;
    }
  };
  try {
    relay_.emplace(io, folder_.path(), on_wait);
  } catch (const std::system_error&) {
    handlers_.log("warning: another listener has the via: targets of " + folder_.path() + "; give each its own folder");
  }
}

Collector::~Collector() {  // NOLINT(bugprone-exception-escape): it takes a variant's emplace for one that throws.
  closing_ = true;
  handlers_.on_change = [] {};
  while (!uploads_.empty()) {
    Upload& upload = uploads_.begin()->second;
    fail(upload, upload.writer->end() ? "the listener has stopped" : "it has not sent its end");
  }
  for (const auto& peer : peers_) peer.link->close();
}

void Collector::stop() {
  stop_wanted_ = true;
  for (auto& [id, upload] : uploads_) upload.receiver->stop();
}

bool Collector::is_done() const {
  const auto is_fetching = [](const auto& each) {
    return !std::holds_alternative<Upload::Streaming>(each.second.stage);
  };
  return stop_wanted_ && peers_.empty() && std::ranges::none_of(uploads_, is_fetching);
}

Collector::Progress Collector::progress() const {
  auto progress = progress_;
  for (const auto& [id, upload] : uploads_) ++(upload.peer() != nullptr ? progress.recording : progress.away);
  return progress;
}

void Collector::log_limited(LogRateLimit& limit, const std::string& text) const {
  if (const auto line = limit.admit(text, std::chrono::steady_clock::now())) handlers_.log(*line);
}

// Connections.

void Collector::admit(const Connection& connection) {
  // Over plain TCP anybody gets this far, and those that say nothing must not keep the others out.
  const auto silent = std::ranges::find_if(
      peers_, [](const Peer& peer) { return std::holds_alternative<Peer::AwaitingGreeting>(peer.state); });
  if (peers_.size() >= most_devices && silent == peers_.end()) return connection.channel->close();
  if (peers_.size() >= most_devices) disconnect(silent, "");
  const auto& key_name = connection.key_name;
  if (!key_name.empty() && std::ranges::count(peers_, key_name, &Peer::key_name) >= std::ptrdiff_t{most_for_a_key}) {
    disconnect(std::ranges::find(peers_, key_name, &Peer::key_name), "its key has too many connections");
  }
  const auto link = std::make_shared<Link>(io_, connection.channel, connection.address, wire::max_payload_size);
  const auto peer = peers_.insert(peers_.end(), {connection.address, connection.key_name, link, Alarm{io_}});
  peer->deadline.set(answer_deadline, [this, peer] { disconnect(peer, ""); });
  link->start({[this, peer](const wire::Frame& frame) { guarded(peer, [&] { on_frame(peer, frame); }); },
               {},
               [this, peer](const std::string& reason) { disconnect(peer, reason); }});
}

// What goes wrong with one device is no reason to fail the others.
void Collector::guarded(PeerHandle peer, const std::function<void()>& step) {
  const auto link = peer->link;
  try {
    step();
  } catch (const std::exception& error) {
    if (!link->is_open()) return log_limited(log_limit_, std::string{"warning: "} + error.what());
    if (peer->upload() != nullptr) return fail(*peer->upload(), error.what());
    log_limited(log_limit_, "warning: " + peer->address + ": " + error.what());
    disconnect(peer, "");
  }
}

void Collector::on_frame(PeerHandle peer, const wire::Frame& frame) {
  if (std::holds_alternative<Peer::AwaitingGreeting>(peer->state)) return on_greeting(peer, frame);
  if (peer->upload() != nullptr) return take(*peer->upload(), frame);
  if (frame.type == wire::FrameType::release) disconnect(peer, "");
}

void Collector::on_greeting(PeerHandle peer, const wire::Frame& frame) {
  auto greeting = wire::decode<wire::Greeting>(frame);
  if (!greeting || !is_within_limits(*greeting)) return disconnect(peer, "");
  peer->greeting = *greeting;
  if (relay_ && !greeting->call_back_token.empty()) {
    const auto name = peer->device_name();
    const auto channel = peer->link->detach();
    disconnect(peer, "");
    return relay_->join(name, greeting->call_back_token, frame, channel);
  }
  const auto is_open = [this](const std::string& id) { return uploads_.contains(id); };
  const auto& held = greeting->recording_ids;
  return held.empty() || std::ranges::any_of(held, is_open) ? attach(peer) : seek_file(peer);
}

// True if a local command waits for this device.
bool Collector::ask_for_call_backs(const Peer& peer) {
  const auto tokens = relay_ ? relay_->tokens_for(peer.device_name()) : std::vector<std::string>{};
  const auto is_twin = [&](const Peer& other) {
    return other.upload() != nullptr && other.device_name() == peer.device_name() &&
           other.greeting.boot_id != peer.greeting.boot_id;
  };
  for (const auto& token : tokens) {
    if (std::ranges::any_of(peers_, is_twin)) {
      relay_->refuse(token, "several devices have that name; give each a key or a host name of its own");
    } else if (peer.greeting.can(wire::capability::call_back)) {
      peer.link->send(wire::encode(wire::CallBack{token}));
    } else {
      relay_->refuse(token, "it cannot open a second connection; upgrade it, or stop the listener and use listen://");
    }
  }
  return !tokens.empty();
}

// A long file takes longer to read than a device waits. It then calls again, and finds its recording open.
void Collector::seek_file(PeerHandle peer) {
  const auto ids = peer->greeting.recording_ids;
  const auto is_sought = [this](const std::string& id) { return sought_.contains(id); };
  if (sought_.size() >= most_devices || std::ranges::any_of(ids, is_sought)) return disconnect(peer, "");
  sought_.insert(ids.begin(), ids.end());
  peer->state = Peer::AwaitingFile{};
  const auto found = std::make_shared<std::unique_ptr<wire::RecordingWriter>>();
  const auto key_name = peer->key_name;
  const auto read = [this, found, ids, key_name] {
    const auto keep_going = [this] {
      if (closing_) throw std::runtime_error{"closing"};
    };
    for (auto id = ids.begin(); id != ids.end() && !*found; ++id) *found = folder_.reopen(*id, key_name, keep_going);
  };
  const auto go_on = [this, peer, link = peer->link, found, ids, key_name,
                      name = peer->device_name()](const std::exception_ptr& failure) {
    for (const auto& id : ids) sought_.erase(id);
    if (*found) {
      const auto id = (*found)->description()->recording_id;
      await_return(add_upload(name, key_name, std::move(*found), id));
    }
    if (link->is_open()) guarded(peer, [&] { failure ? std::rethrow_exception(failure) : attach(peer); });
  };
  readers_.run(read, go_on);
}

// A device that has its own key can only reach the recordings that were made under that key.
Collector::Upload* Collector::upload_held_by(const Peer& peer) {
  for (const auto& id : peer.greeting.recording_ids) {
    const auto found = uploads_.find(id);
    if (found != uploads_.end() && found->second.key_name == peer.key_name) return &found->second;
  }
  return nullptr;
}

void Collector::attach(PeerHandle peer) {
  const bool calls_back = ask_for_call_backs(*peer);
  Upload* const held = upload_held_by(*peer);
  if (held == nullptr && (stop_wanted_ || done_runs_.contains(peer->run_name()))) {
    return calls_back ? close_after(peer, std::nullopt) : disconnect(peer, "");
  }
  Upload& upload = held != nullptr ? *held : new_upload(*peer);
  if (const auto* former = upload.peer()) {
    (*former)->state = Peer::Closing{};
    disconnect(*former, "");
  }
  upload.device = peer;
  peer->state = Peer::Uploading{&upload};
  peer->deadline.cancel();
  const auto& writer = *upload.writer;
  peer->link->watch(writer.started() ? link_timeout_ : Link::long_timeout);
  if (writer.end() && !fetches(writer)) return close_file(upload);
  if (held != nullptr) handlers_.log(upload.name + " is back, from " + peer->address);
  // The device holds it, or it is new.
  static_cast<void>(upload.receiver->greet(peer->greeting, caller_origin(peer->address, peer->key_name)));
  if (stop_wanted_) upload.receiver->stop();
  if (std::holds_alternative<Upload::Fetching>(upload.stage)) return fetch_files(upload);
  if (std::holds_alternative<Upload::Streaming>(upload.stage) && writer.end()) close_file(upload);
}

void Collector::close_after(PeerHandle peer, const std::optional<wire::Frame>& last_frame) {
  peer->state = Peer::Closing{};
  last_frame ? peer->link->send(*last_frame) : peer->link->finish();
  peer->deadline.set(answer_deadline, [this, peer] { disconnect(peer, ""); });
}

void Collector::disconnect(PeerHandle peer, const std::string& reason) {
  Upload* const upload = peer->upload();
  peer->link->close();
  peers_.erase(peer);
  if (upload != nullptr) {
    await_return(*upload);
    if (!reason.empty()) handlers_.log("warning: " + upload->name + " is away: " + reason);
  }
  handlers_.on_change();
}

// Recordings.

Collector::Upload& Collector::new_upload(const Peer& peer) {
  if (uploads_.size() >= most_devices) {
    throw SetupError{std::to_string(most_devices) + " recordings are under way", "share them among several listeners"};
  }
  const auto has_this_key = [&](const auto& each) { return each.second.key_name == peer.key_name; };
  if (!peer.key_name.empty() && std::ranges::count_if(uploads_, has_this_key) >= std::ptrdiff_t{most_for_a_key}) {
    throw SetupError{"the key " + peer.key_name + " has too many recordings under way", "give each device its own"};
  }
  const auto name = peer.device_name();
  const auto id = new_uuid();
  return add_upload(name, peer.key_name, folder_.create(name, id), id);
}

Collector::Upload& Collector::add_upload(const std::string& name, const std::string& key_name,
                                         std::unique_ptr<wire::RecordingWriter> writer, const std::string& id) {
  Upload& upload =
      uploads_.emplace(id, Upload{name, key_name, std::move(writer), Upload::DeviceAway{Alarm{io_}}}).first->second;
  const Receiver::Handlers handlers{
      [&upload](const wire::Frame& frame) { upload.send(frame); },
      [this, &upload](const std::string& text) { log_limited(upload.notice_limit, upload.name + ": " + text); },
      [this, &upload](const std::exception_ptr& failure) { fail(upload, text_of(failure)); }};
  upload.receiver = std::make_unique<Receiver>(io_, syncers_, *upload.writer, what_, id, handlers);
  return upload;
}

void Collector::await_return(Upload& upload) {
  upload.device.emplace<Upload::DeviceAway>(Upload::DeviceAway{Alarm{io_}})
      .expiry.set(absence_deadline, [this, &upload] { fail(upload, "it has not returned"); });
}

void Collector::take(Upload& upload, const wire::Frame& frame) {
  if (const auto refusal = wire::decode<wire::Refusal>(frame)) {
    return fail(upload, refusal->text.substr(0, longest_device_text));
  }
  if (const auto* files = std::get_if<Upload::Fetching>(&upload.stage)) {
    if (const auto piece = wire::decode<wire::FilePiece>(frame)) (*files)->take(*piece);
    if ((*files)->ended()) fetch_files(upload);
    return;
  }
  const auto& writer = *upload.writer;
  const bool had_started = writer.started();
  const auto written = upload.receiver->take(frame);
  if (written.empty()) return;
  progress_.bytes += written.size();
  if (const auto notice = wire::decode<wire::Notice>(frame)) {
    log_limited(upload.notice_limit, upload.name + ": " + notice->text.substr(0, longest_device_text));
  }
  if (writer.started() && !had_started) {
    const Peer& peer = **upload.peer();
    handlers_.log("recording " + upload.name + " at " + peer.address + " into " + writer.path());
    peer.link->watch(link_timeout_);
  }
  if (writer.end()) return close_file(upload);
  handlers_.on_change();
}

void Collector::close_file(Upload& upload) {
  auto& writer = *upload.writer;
  const bool is_news = !writer.is_closed();  // Else only the Release was lost.
  writer.close();
  if (is_news) {
    handlers_.log(upload.name + ": " + totals_text(writer) + " in " + writer.path() + " (" +
                  writer.end()->reason.substr(0, longest_device_text) + ")");
    ++progress_.whole;
    handlers_.on_whole_file(writer.path());
  }
  if (what_.request.duration_ns != 0 || what_.request.max_size != 0) {
    const auto [place, is_new] = done_runs_.insert((*upload.peer())->run_name());
    if (is_new) done_order_.push_back(place);
    for (; done_order_.size() > most_done_runs; done_order_.pop_front()) done_runs_.erase(done_order_.front());
  }
  return fetches(writer) ? list_files(upload) : release(upload);
}

bool Collector::fetches(const wire::RecordingWriter& writer) const {
  return what_.request.fetch && writer.description() && writer.description()->keeps_files;
}

void Collector::list_files(Upload& upload) {
  upload.stage = Upload::ListingFiles{};
  const auto files = std::make_shared<Upload::Fetching>();
  const auto read = [files, path = upload.writer->path()] {
    *files = std::make_shared<FileFetch>(file_cache_root(), sampled_files(*open_recording(open_source(path))));
  };
  readers_.run(read, [this, files, id = upload.receiver->id()](const std::exception_ptr& failure) {
    const auto found = uploads_.find(id);
    if (found == uploads_.end() || !std::holds_alternative<Upload::ListingFiles>(found->second.stage)) return;
    if (failure) return fail(found->second, text_of(failure));
    found->second.stage = *files;
    fetch_files(found->second);
  });
}

// Asks for the files that are still missing, if there are any.
void Collector::fetch_files(Upload& upload) {
  auto& files = *std::get<Upload::Fetching>(upload.stage);
  if (!files.ended()) return upload.send(wire::encode(files.request()));
  for (const auto& line : files.outcome().summary(what_.fetch_choice())) handlers_.log(upload.name + ": " + line);
  release(upload);
}

void Collector::release(Upload& upload) {
  const auto id = upload.receiver->id();
  if (upload.peer() != nullptr) close_after(*upload.peer(), wire::encode(wire::Release{id}));
  uploads_.erase(id);
  handlers_.on_change();
}

// The device keeps a recording that could be resumed. Any other would only load it.
void Collector::fail(Upload& upload, const std::string& reason) {
  const auto& writer = *upload.writer;
  const bool is_unfinished = writer.started() && !writer.is_closed();
  auto text = "warning: " + upload.name + ": " + reason;
  if (is_unfinished) text += ". " + writer.path() + " is unfinished";
  if (writer.is_closed()) text += ". " + writer.path() + " is whole, but not all of its files were fetched";
  handlers_.log(text);
  if (is_unfinished && upload.peer() != nullptr) disconnect(*upload.peer(), "");
  release(upload);
}

}  // namespace sonde
