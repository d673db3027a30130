#pragma once

#include "common/options/command.hpp"
#include "common/pmu/resolve.hpp"
#include "common/wire/control.hpp"

namespace sonde {

// --counter and --pid, which `sonde stat` has too.
Option counter_option(std::string help, std::vector<std::string>& specs);
Option pids_option(std::string help, std::vector<std::int32_t>& pids);
// For --duration.
std::uint64_t parse_duration(const std::string& text);

// For a request. Each different warning goes to `warn`.
std::vector<wire::CounterChoice> choices_of(const std::vector<ResolvedCounter>& counters,
                                            const std::function<void(const std::string&)>& warn);

// The options that say what to record, shared by `sonde record` and `sonded --output`.
class RequestOptions {
 public:
  // The options refer to this object.
  void add_to(std::vector<Option>& options);
  bool any_given() const { return any_given_; }
  // With nothing chosen: the preset "overview".
  wire::Request request() const;
  // What the user named, without what presets and defaults add.
  const wire::Request& named() const { return request_; }
  // If counters were chosen. The request lacks them, since their numbers depend on the device.
  std::optional<CounterWish> counters() const;

 private:
  void add_filter(const std::string& filter);

  wire::Request request_;
  CounterWish wish_;
  std::vector<std::string> presets_;
  std::size_t first_unfiltered_ = 0;
  std::string leading_filter_;
  bool any_given_ = false;
};

}  // namespace sonde
