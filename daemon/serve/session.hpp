#pragma once

#include <variant>

#include "common/wire/clocks.hpp"
#include "daemon/capture/pump.hpp"
#include "daemon/serve/backend.hpp"
#include "daemon/serve/file_sender.hpp"
#include "daemon/serve/outbox.hpp"

namespace sonde {

// Brings one recording, and then its files, to a host, over as many links as that takes.
class Session {
 public:
  // Both are called from the event loop, and should destroy the session.
  struct Handlers {
    std::function<void(Session&, const std::string& how)> on_timeout;
    std::function<void(Session&, const std::string& reason)> on_failure;
  };

  // Starts the recording, or throws as Backend::record() does.
  Session(asio::io_context& io, Backend& backend, const wire::Request& request, const std::function<bool()>& make_way,
          std::chrono::milliseconds link_timeout, Handlers handlers);

  // Goes on after `sequence`. The link must last until it is detached or replaced. Throws if it cannot.
  void attach(Link& link, const std::string& address, std::uint64_t sequence);
  // The recording goes on, and times out unless a link is attached within `patience`.
  void detach(std::chrono::milliseconds patience);
  // A frame from the attached link. Throws if it makes no sense.
  void take(const wire::Frame& frame);
  // Sends what the link can take now. A handler may be called.
  void pump();
  void offer_way(bool offers) {
    if (is_recording()) std::get<Capturing>(capture_).feed->offer_way(offers);
  }
  // Ends the recording, and times out unless the host keeps taking the rest.
  void shut_down();

  const std::string& id() const { return id_; }
  // Of the latest link.
  const std::string& address() const { return address_; }
  bool is_attached() const { return link() != nullptr; }
  // For a host that is away.
  std::chrono::milliseconds time_to_return() const { return std::get<HostAway>(host_).abandonment.time_left(); }
  bool is_recording() const { return std::holds_alternative<Capturing>(capture_); }
  std::uint64_t acknowledged() const { return outbox_.acknowledged(); }
  // A host has its start, and so a file that it keeps.
  bool has_arrived() const { return acknowledged() >= start_sequence_; }
  // Its host reads only one recording ID from a greeting.
  bool is_for_release_host() const { return is_for_release_host_; }

 private:
  struct HostAway {
    Alarm abandonment;
  };
  struct Attached {
    Link* link;
    std::optional<wire::TimeAnswer> time_answer{};  // Waits for an idle link, so that answers cannot pile up.
  };
  struct Capturing {
    std::unique_ptr<Feed> feed;
  };
  struct Ended {
    std::optional<FileSender> files;  // If the request was to fetch them.
  };
  struct ExitDeadline {
    Alarm next;
    Alarm::Clock::time_point last;
  };

  Link* link() const;
  FileSender* files();
  void stop(const std::string& reason);
  bool send_next();
  bool answer_time(Attached& host);
  bool fill_outbox();
  void watch_link();
  void extend_exit_deadline();

  asio::io_context& io_;
  const Backend& backend_;
  Handlers handlers_;
  std::string id_;
  std::string address_;
  bool is_for_release_host_;
  std::uint64_t round_trip_room_;
  std::chrono::milliseconds link_timeout_;
  Outbox outbox_;
  std::uint64_t start_sequence_ = UINT64_MAX;
  Pump pump_;
  std::variant<HostAway, Attached> host_;
  std::variant<Capturing, Ended> capture_;
  std::optional<ExitDeadline> exit_deadline_;
};

}  // namespace sonde
