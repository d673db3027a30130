#pragma once

#include "common/link/link.hpp"
#include "common/wire/clocks.hpp"
#include "daemon/serve/backend.hpp"
#include "daemon/serve/file_sender.hpp"
#include "daemon/serve/outbox.hpp"

namespace sonde {

// Brings one recording, and then its files, to a host, over as many links as that takes.
class Delivery {
 public:
  Delivery(const wire::Request& request, const Backend& backend, std::unique_ptr<Feed> feed,
           std::chrono::milliseconds link_timeout);

  // Goes on after `sequence`. The link must last until it is detached or replaced. Throws if it cannot.
  void attach(Link& link, std::uint64_t sequence);
  void detach() { link_ = nullptr; }
  // A frame from the attached link. Throws if it makes no sense.
  void take(const wire::Frame& frame);
  // Does what can be done now, and returns whether to call again without being woken. Throws if the recording failed.
  [[nodiscard]] bool pump();
  void stop(const std::string& reason);

  const std::string& id() const { return id_; }
  std::uint64_t acknowledged() const { return outbox_.acknowledged(); }
  // A host has its start, and so a file that it keeps.
  bool has_arrived() const { return acknowledged() >= start_sequence_; }

 private:
  bool answer_time();
  bool fill_outbox();
  void watch_link();

  std::string id_;
  const Backend& backend_;
  std::uint64_t round_trip_room_;
  std::optional<wire::TimeAnswer> time_answer_;  // Waits for an idle link, so that answers cannot pile up.
  std::unique_ptr<Feed> feed_;                   // Until its End.
  std::size_t window_;
  std::chrono::milliseconds link_timeout_;
  Outbox outbox_;
  std::uint64_t start_sequence_ = UINT64_MAX;
  std::optional<FileSender> files_;
  Link* link_ = nullptr;
};

}  // namespace sonde
