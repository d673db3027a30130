#pragma once

#include "common/options/command.hpp"
#include "common/wire/control.hpp"

namespace sonde {

struct FlightSettings {
  static constexpr std::uint64_t second_ns = 1'000'000'000;

  wire::Request request;
  std::string folder = "/var/lib/sonde/snapshots";
  std::uint64_t quota = 64 << 20;
  std::uint64_t before_ns = 10 * second_ns;
  std::uint64_t after_ns = 2 * second_ns;
  std::vector<wire::EventChoice> triggers;
  std::uint64_t holdoff_ns = 30 * second_ns;
  std::uint64_t daily_limit = 100;
};

// --flight, and the options that only it gives a meaning.
class FlightOptions {
 public:
  // The options refer to this object.
  void add_to(std::vector<Option>& options);
  // Throws UsageError if the others were given without --flight.
  bool wanted() const;
  // Throws UsageError for what a flight recorder cannot be asked.
  FlightSettings settings(wire::Request request) const;

 private:
  FlightSettings settings_;
  bool wanted_ = false;
  std::string one_given_;
};

// "SYSTEM:EVENT [if FILTER]"
wire::EventChoice parse_trigger(std::string_view text);

}  // namespace sonde
