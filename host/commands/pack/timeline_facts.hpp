#pragma once

#include "host/pass/pass.hpp"
#include "host/pass/timeline/builder.hpp"

namespace sonde {

// Follows the original's timeline, and notes in the facts what the records of a cut-down recording cannot tell.
class TimelineFacts {
 public:
  // Keeps the references. `facts` has the choice of time and threads.
  TimelineFacts(Pass& pass, PackFacts& facts);

  // For each record, before any is written for it. True if the facts have changed.
  bool take(const Record& record);
  // After the last record.
  void finish();

 private:
  bool chooses(const Task& task) const;
  bool begin();
  bool note_first_switch();

  Pass& pass_;
  PackFacts& facts_;
  TimelineBuilder builder_;
  bool has_begun_ = false;
  std::uint64_t events_past_the_end_ = 0;
};

}  // namespace sonde
