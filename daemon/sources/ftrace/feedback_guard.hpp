#pragma once

#include <map>

#include "common/abi/trace_page.hpp"
#include "daemon/sources/ftrace/ftrace_plan.hpp"

namespace sonde {

// Reading and sending events causes events. Nearly always a page causes far less than a page, and all is recorded. This
// notices the rare choice of events for which that fails, and has the kernel leave out those that our own work causes.
class FeedbackGuard {
 public:
  FeedbackGuard(const FtracePlan& plan, std::vector<std::int32_t> own_threads);

  // For each page that is read. It looks at few, and at ever fewer in a busy round, unless the ring overflows.
  void note(const TracePage& page) {
    if (++unseen_pages_ >= pages_a_look * (1 + looks_ / 2) || page.follows_loss) inspect(page);
  }
  void end_round(Sink& sink);

 private:
  static constexpr std::uint32_t pages_a_look = 13;  // A prime, so as not to keep step with the rings.
  void inspect(const TracePage& page);
  std::vector<std::string> leave_out(const std::map<std::uint16_t, std::size_t>& own_bytes, std::size_t least);

  const FtracePlan& plan_;
  std::vector<std::int32_t> own_threads_;
  std::vector<ChosenEvent> candidates_;  // Those of the plan that are still recorded whole.
  bool tracer_is_whole_ = true;
  std::uint32_t unseen_pages_ = 0;                  // Since the last look, which stands for them.
  std::uint32_t looks_ = 0;                         // In this round.
  std::size_t bytes_ = 0;                           // Of the events of this round, as the looks suggest,
  std::map<std::uint16_t, std::size_t> own_bytes_;  // and by ID, of those that we caused.
  bool overflowed_ = false;
  int fed_rounds_ = 0;
};

// Adds to the event's filter, so that it passes nothing that these threads cause. Interrupts that come while they run
// still pass, and so do the scheduler's events, which are about other threads too. False if nothing changed.
bool leave_out_threads(const TraceBuffer& buffer, const ChosenEvent& event, const std::vector<std::int32_t>& threads);

}  // namespace sonde
