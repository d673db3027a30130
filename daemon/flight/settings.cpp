#include "daemon/flight/settings.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/options/values.hpp"

namespace sonde {
namespace {

std::uint64_t parse_span(const std::string& option, const std::string& text, std::uint64_t most_seconds) {
  const auto span_ns = parse_seconds_as_ns(option, text);
  if (span_ns <= most_seconds * FlightSettings::second_ns) return span_ns;
  throw UsageError{option + " cannot be '" + text + "'", "give at most " + std::to_string(most_seconds) + " seconds"};
}

std::uint64_t parse_quota(const std::string& text) {
  const auto quota = parse_size("--quota", text);
  if (quota < 256 * 1024) throw UsageError{"--quota cannot be '" + text + "'", "give 256K or more"};
  return quota;
}

}  // namespace

wire::EventChoice parse_trigger(std::string_view text) {
  if (text.size() > 1000) throw UsageError{"a trigger is longer than 1000 bytes", "shorten its filter"};
  auto rest = text;
  const auto event = take_word(rest);
  const auto keyword = take_word(rest);
  if (event.empty() || (!keyword.empty() && (keyword != "if" || trim(rest).empty()))) {
    throw UsageError{"--trigger cannot be '" + std::string{text} + "'",
                     "give SYSTEM:EVENT, or 'SYSTEM:EVENT if FILTER' such as 'signal:signal_generate if sig == 11'"};
  }
  return {std::string{event}, std::string{trim(rest)}};
}

void FlightOptions::add_to(std::vector<Option>& options) {
  using Value = const std::string&;
  auto& s = settings_;
  options.push_back(flag_option("--flight", "Record into a ring in memory, and keep snapshots of it", wanted_));
  const std::vector<Option> own{
      text_option("--snapshot-dir", "DIR", "Keep snapshots here (" + s.folder + ")", s.folder),
      {"--before", "SECONDS", "A snapshot starts this long before its cause (10)",
       [&s](Value time) { s.before_ns = parse_span("--before", time, 86'400); }},
      {"--after", "SECONDS", "A snapshot ends this long after its cause (2)",
       [&s](Value time) { s.after_ns = parse_span("--after", time, 600); }},
      {"--quota", "SIZE", "Delete the oldest snapshots to stay within this (64M)",
       [&s](Value size) { s.quota = parse_quota(size); }},
      {"--trigger", "'EVENT [if FILTER]'", "Take a snapshot when this happens",
       [&s](Value trigger) { s.triggers.push_back(parse_trigger(trigger)); }, Option::Count::repeated},
      {"--holdoff", "SECONDS", "After a trigger's snapshot, only count triggers for this long (30)",
       [&s](Value time) { s.holdoff_ns = parse_span("--holdoff", time, 86'400); }},
      {"--daily-limit", "COUNT", "Snapshots that triggers may take in a day, at most 10 in a burst (100)",
       [&s](Value count) { s.daily_limit = parse_count("--daily-limit", count, 1, 86'400); }}};
  for (Option option : own) {
    option.set = [this, name = option.names, set = option.set](Value value) {
      one_given_ = name;
      set(value);
    };
    options.push_back(std::move(option));
  }
}

bool FlightOptions::wanted() const {
  if (!wanted_ && !one_given_.empty()) throw UsageError{one_given_ + " is for the flight recorder", "add --flight"};
  return wanted_;
}

FlightSettings FlightOptions::settings(wire::Request request) const {
  if (request.duration_ns != 0) throw UsageError{"--flight has no --duration", "give --before and --after"};
  if (request.max_size != 0) throw UsageError{"--flight has no --max-size", "give --quota"};
  if (settings_.folder.empty()) throw UsageError{"--snapshot-dir is empty", "name a folder"};
  if (settings_.before_ns + settings_.after_ns == 0) {
    throw UsageError{"--before and --after are both 0", "give a snapshot some time to hold"};
  }
  if (settings_.triggers.size() > 64) throw UsageError{"there are more than 64 triggers", "join filters with ||"};
  auto settings = settings_;
  settings.request = std::move(request);
  return settings;
}

}  // namespace sonde
