#include "host/remote/reception.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/ids.hpp"
#include "common/options/capture_status.hpp"
#include "common/wire/archive.hpp"

namespace sonde {
namespace {

constexpr std::chrono::seconds greeting_deadline{10};
// After that, the file is closed. It is read again if the device does return.
constexpr std::chrono::seconds absence_deadline{60};
constexpr std::size_t most_done_runs = 100'000;
constexpr std::size_t longest_id = 64;
constexpr std::size_t longest_device_text = 1000;

std::string run_name(const std::string& key_name, const wire::Greeting& greeting) {
  return key_name + '/' + greeting.run_id.substr(0, 64);
}

std::string device_name(const std::string& key_name, const wire::Greeting& greeting) {
  return key_name.empty() ? tame_name(greeting.hostname) : key_name;
}

std::string text_of(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace

Reception::Reception(asio::io_context& io, RecordingFolder folder, Order order, std::chrono::milliseconds link_timeout,
                     Handlers handlers)
    : io_{io},
      folder_{std::move(folder)},
      order_{std::move(order)},
      link_timeout_{link_timeout},
      handlers_{std::move(handlers)},
      syncers_{io, 4},
      readers_{io, 2} {}

Reception::~Reception() {
  closing_ = true;
  handlers_.on_change = [] {};
  while (!stays_.empty()) close_stay(stays_.begin()->second, "it has not sent its end");
  for (const auto& call : calls_) call.link->close();
}

Reception::Counts Reception::counts() const {
  auto counts = counts_;
  for (const auto& [id, stay] : stays_) ++(stay.call ? counts.recording : counts.away);
  return counts;
}

void Reception::admit(const Connection& connection) {
  // Over plain TCP anybody gets this far, and those that say nothing must not keep the others out.
  const auto silent = std::ranges::find_if(calls_, [](const Call& call) { return !call.greeting; });
  if (calls_.size() >= most_devices && silent == calls_.end()) return connection.channel->close();
  if (calls_.size() >= most_devices) hang_up(silent, "");
  const auto& key_name = connection.key_name;
  if (!key_name.empty() && std::ranges::count(calls_, key_name, &Call::key_name) >= std::ptrdiff_t{most_for_a_key}) {
    hang_up(std::ranges::find(calls_, key_name, &Call::key_name), "its key has too many connections");
  }
  const auto link = std::make_shared<Link>(io_, connection.channel, connection.address, wire::max_payload_size);
  const auto call = calls_.insert(calls_.end(), {connection.address, connection.key_name, link, Alarm{io_}});
  call->deadline.set(greeting_deadline, [this, call] { hang_up(call, ""); });
  link->start({[this, call](const wire::Frame& frame) { on_frame(call, frame); },
               {},
               [this, call](const std::string& reason) { hang_up(call, reason); }});
}

void Reception::log_limited(LogRateLimit& limit, const std::string& text) const {
  if (const auto line = limit.admit(text, std::chrono::steady_clock::now())) handlers_.log(*line);
}

void Reception::on_frame(CallHandle call, const wire::Frame& frame) {
  guarded(call, [&] {
    if (call->stay != nullptr) return take(call, frame);
    if (call->greeting) return frame.type == wire::FrameType::release ? hang_up(call, "") : void();
    call->greeting = wire::decode<wire::Greeting>(frame);
    if (!call->greeting || call->greeting->recording_id.size() > longest_id) return hang_up(call, "");
    const auto& id = call->greeting->recording_id;
    return id.empty() || stays_.contains(id) ? welcome(call) : seek_file(call);
  });
}

// What goes wrong with one device is no reason to fail the others.
void Reception::guarded(CallHandle call, const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    if (call->stay != nullptr) return close_stay(*call->stay, error.what());
    log_limited(log_limit_, "warning: " + call->address + ": " + error.what());
    hang_up(call, "");
  }
}

// A long file takes longer to read than a device waits. It then calls again, and finds its recording open.
void Reception::seek_file(CallHandle call) {
  const auto id = call->greeting->recording_id;
  if (sought_.size() >= most_devices || !sought_.insert(id).second) return hang_up(call, "");
  const auto found = std::make_shared<std::unique_ptr<wire::RecordingWriter>>();
  const auto key_name = call->key_name;
  const auto read = [this, found, id, key_name] {
    *found = folder_.reopen(id, key_name, [this] {
      if (closing_) throw std::runtime_error{"closing"};
    });
  };
  const auto go_on = [this, call, link = call->link, found, id, key_name,
                      name = device_name(key_name, *call->greeting)](const std::exception_ptr& failure) {
    sought_.erase(id);
    Stay* stay = *found ? &add_stay(name, key_name, std::move(*found), id) : nullptr;
    if (stay != nullptr) await_return(*stay);
    if (link->is_open()) guarded(call, [&] { failure ? std::rethrow_exception(failure) : welcome(call); });
  };
  readers_.run(read, go_on);
}

// A device that has its own key can only reach the recordings that were made under that key.
void Reception::welcome(CallHandle call) {
  const auto found = stays_.find(call->greeting->recording_id);
  const bool resumed = found != stays_.end() && found->second.key_name == call->key_name;
  if (!resumed && (stopping_ || done_runs_.contains(run_name(call->key_name, *call->greeting))))
    return hang_up(call, "");
  Stay* stay = resumed ? &found->second : &new_stay(*call);
  if (const auto former = stay->call) {
    (*former)->stay = nullptr;
    hang_up(*former, "");
  }
  stay->call = call;
  stay->expiry.cancel();
  call->stay = stay;
  call->deadline.cancel();
  call->link->watch(stay->writer->started() ? link_timeout_ : Link::long_timeout);
  if (stay->writer->end()) return conclude(call);
  if (resumed) handlers_.log(stay->name + " is back, from " + call->address);
  static_cast<void>(stay->intake->greet(*call->greeting));  // The device holds it, or it is new.
  if (stopping_) stay->intake->stop();
}

Reception::Stay& Reception::new_stay(const Call& call) {
  if (stays_.size() >= most_devices) {
    throw SetupError{std::to_string(most_devices) + " recordings are under way", "share them among several listeners"};
  }
  const auto has_this_key = [&](const auto& each) { return each.second.key_name == call.key_name; };
  if (!call.key_name.empty() && std::ranges::count_if(stays_, has_this_key) >= std::ptrdiff_t{most_for_a_key}) {
    throw SetupError{"the key " + call.key_name + " has too many recordings under way", "give each device its own"};
  }
  const auto name = device_name(call.key_name, *call.greeting);
  const auto id = new_uuid();
  return add_stay(name, call.key_name, folder_.create(name, id), id);
}

Reception::Stay& Reception::add_stay(const std::string& name, const std::string& key_name,
                                     std::unique_ptr<wire::RecordingWriter> writer, const std::string& id) {
  Stay& stay = stays_.emplace(id, Stay{name, key_name, std::move(writer), Alarm{io_}}).first->second;
  auto order = order_;
  order.request.recording_id = id;
  const auto send = [&stay](const wire::Frame& frame) {
    if (stay.call) (*stay.call)->link->send(frame);
  };
  const auto give_up = [this, &stay](const std::exception_ptr& failure) { close_stay(stay, text_of(failure)); };
  stay.intake =
      std::make_unique<Intake>(io_, syncers_, *stay.writer, std::move(order), Intake::Handlers{send, give_up});
  return stay;
}

void Reception::take(CallHandle call, const wire::Frame& frame) {
  Stay& stay = *call->stay;
  if (const auto refusal = wire::decode<wire::Refusal>(frame)) {
    return close_stay(stay, refusal->text.substr(0, longest_device_text));
  }
  const bool had_started = stay.writer->started();
  const auto written = stay.intake->take(frame);
  if (written.empty()) return;
  counts_.bytes += written.size();
  if (const auto notice = wire::decode<wire::Notice>(frame)) {
    log_limited(stay.notices, stay.name + ": " + notice->text.substr(0, longest_device_text));
  }
  if (stay.writer->started() && !had_started) {
    handlers_.log("recording " + stay.name + " at " + call->address + " into " + stay.writer->path());
    call->link->watch(link_timeout_);
  }
  if (stay.writer->end()) return conclude(call);
  handlers_.on_change();
}

// The call ends when the device has answered the Release.
void Reception::conclude(CallHandle call) {
  Stay& stay = *call->stay;
  auto& writer = *stay.writer;
  const bool is_news = !writer.is_closed();  // Else only the Release was lost.
  writer.close();
  if (is_news) {
    handlers_.log(stay.name + ": " + totals_text(writer) + " in " + writer.path() + " (" +
                  writer.end()->reason.substr(0, longest_device_text) + ")");
    ++counts_.whole;
    handlers_.on_whole_file(writer.path());
  }
  if (order_.request.duration_ns != 0 || order_.request.max_size != 0) {
    const auto [place, is_new] = done_runs_.insert(run_name(call->key_name, *call->greeting));
    if (is_new) done_order_.push_back(place);
    for (; done_order_.size() > most_done_runs; done_order_.pop_front()) done_runs_.erase(done_order_.front());
  }
  const auto id = stay.intake->id();
  call->link->send(wire::encode(wire::Release{id}));
  call->deadline.set(greeting_deadline, [this, call] { hang_up(call, ""); });
  call->stay = nullptr;
  stays_.erase(id);
  handlers_.on_change();
}

void Reception::hang_up(CallHandle call, const std::string& reason) {
  Stay* stay = call->stay;
  call->link->close();
  calls_.erase(call);
  if (stay != nullptr) {
    stay->call.reset();
    if (!reason.empty()) handlers_.log("warning: " + stay->name + " is away: " + reason);
    await_return(*stay);
  }
  handlers_.on_change();
}

void Reception::await_return(Stay& stay) {
  stay.expiry.set(absence_deadline, [this, &stay] { close_stay(stay, "it has not returned"); });
}

void Reception::close_stay(Stay& stay, const std::string& reason) {
  const auto& writer = *stay.writer;
  handlers_.log("warning: " + stay.name + ": " + reason +
                (writer.started() ? ". " + writer.path() + " is unfinished" : ""));
  if (stay.call) hang_up(*stay.call, "");
  stays_.erase(std::string{stay.intake->id()});
  handlers_.on_change();
}

void Reception::stop() {
  stopping_ = true;
  for (auto& [id, stay] : stays_) stay.intake->stop();
}

}  // namespace sonde
