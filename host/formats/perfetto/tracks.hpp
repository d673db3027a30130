#pragma once

#include <set>

#include "host/formats/perfetto/identities.hpp"

namespace sonde::perfetto {

// What one device shows that Perfetto has no kernel event for: remarks, losses, and markers of plain text.
class Tracks {
 public:
  Tracks(Trace& trace, std::string label) : trace_{trace}, label_{std::move(label)} {}

  void add_remark(std::uint64_t time_ns, std::string_view text);
  void add_loss(const Record& record, const Loss& loss);
  void add_instant(std::uint64_t time_ns, Identities::Thread thread, std::string_view text);

 private:
  // Slices of one track must nest, so losses that overlap take one each.
  static constexpr std::size_t most_loss_lanes = 256;
  struct Lane {
    std::uint64_t track = 0;
    std::uint64_t end_ns = 0;
  };

  std::uint64_t new_track(std::string_view what);
  void add_event(std::uint64_t time_ns, std::uint64_t track, track_event::Type type, std::string_view name);

  Trace& trace_;
  std::string label_;
  std::uint64_t remarks_ = 0;
  std::vector<Lane> lanes_;
  std::set<std::uint64_t> thread_tracks_;
};

}  // namespace sonde::perfetto
