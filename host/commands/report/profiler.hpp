#pragma once

#include <unordered_map>

#include "host/commands/report/profile.hpp"
#include "host/pass/sample_filter.hpp"
#include "host/pass/waits.hpp"

namespace sonde {

struct ProfileOptions {
  StackOptions stacks;
  SampleFilter filter;
  std::uint64_t timeline_limit = 0;  // The most events and samples in Profile::timeline. With 0 there is none.
  bool sets_idle_apart = false;      // As for fill_tables().
  bool ends_program = false;         // So the pass need not be freed, which would take a twentieth of the time.
};

// Makes a Profile of the chosen samples. Without a timeline, its memory grows with the distinct stacks, and not with
// the samples.
class Profiler final : public Observer {
 public:
  // `timeline_limit` is as in ProfileOptions.
  Profiler(Pass& pass, SampleFilter filter, std::uint64_t timeline_limit = 0);

  void on_sample(const Record& record, const Sample& sample) override;
  Profile finish(bool sets_idle_apart = false);

 private:
  using Key = std::array<std::uint32_t, 4>;                                       // CounterId, threads and stack.
  using Waiter = std::pair<std::uint32_t, std::optional<Timeline::ThreadIndex>>;  // A row, and who waited.
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  struct FirstRow {
    Key key{};
    std::optional<std::uint32_t> row;
  };

  std::uint32_t row_of(const Key& key);
  void add_wait(const Wait& wait);

  Pass& pass_;
  SampleFilter filter_;
  Interner<ThreadGroup> groups_;
  std::vector<std::optional<std::string>> processes_;  // By group.
  ThreadGroup group_;                                  // That of the last sample, which the next is likely to share,
  std::optional<std::uint32_t> group_number_;          // and its number.
  std::vector<FirstRow> first_rows_;                   // By stack. Few have more than one.
  std::unordered_map<Key, std::uint32_t, KeyHash> further_rows_;
  std::vector<StackTally> rows_;  // Numbered as those of tally_ are.
  SampleTally tally_;
  WaitTracker waits_{[this](const Wait& wait) { add_wait(wait); }};
  Interner<Waiter> waiter_tags_;
  std::vector<Waiter> waiters_;  // By Wait::tag.
  std::optional<TimelineWindowBuilder> timeline_;
  std::uint64_t last_wait_ns_ = 0;
};

// The same, in a pass of its own.
Profile build_profile(Input& input, const ProfileOptions& options);

}  // namespace sonde
