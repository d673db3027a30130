#pragma once

#include <set>

#include "common/options/request_options.hpp"

// From a command's options to the request that one device gets.
namespace sonde {

using Warn = std::function<void(const std::string&)>;

// Files are fetched unless the user refuses. Only if they were asked for is it an error that they cannot be.
enum class FetchChoice : std::uint8_t { by_default, asked, refused };

Option table_option(std::vector<std::string>& paths);

// Reads the tables that suit the device. Throws SetupError for what it lacks.
std::vector<ResolvedCounter> resolve_with_tables(const CounterWish& wish, const wire::Pmus& device,
                                                 const std::vector<std::string>& tables, const Warn& warn);

// Throws unless the daemon has the capability. `what` names what the user asked for.
void require_capability(const wire::Greeting& daemon, std::string_view capability, const std::string& what);

// What to record, as far as that can be said before a device has answered.
class RequestTemplate {
 public:
  // Throws UsageError if the options do not fit together.
  RequestTemplate(const RequestOptions& what, std::vector<std::string> tables, FetchChoice fetch);

  // Its counters go by names, for which the device must be asked for its PMUs.
  bool needs_pmus() const { return counters_.has_value(); }
  // The request with nothing in it that the daemon would ignore. What the daemon lacks is left out with a warning if
  // only a preset asked for it; else this throws, as it does if the device lacks a counter.
  wire::Request fit_to(const wire::Greeting& daemon, const wire::Pmus& pmus, const Warn& warn) const;

  FetchChoice fetch_choice() const { return fetch_; }

  wire::Request request;

 private:
  std::optional<CounterWish> counters_;
  std::vector<std::string> tables_;
  FetchChoice fetch_;
  std::set<std::string_view> implied_;  // The options that are set, though the user did not name them.
};

}  // namespace sonde
