#include "daemon/sources/ftrace/feedback_guard.hpp"

#include <algorithm>
#include <utility>

#include "common/abi/target.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

constexpr unsigned in_interrupt_flags = 0x18;  // TRACE_FLAG_HARDIRQ and TRACE_FLAG_SOFTIRQ, in common_flags.

}  // namespace

bool leave_out_threads(const TraceBuffer& buffer, const ChosenEvent& event, const std::vector<std::int32_t>& threads) {
  if (threads.empty() || event.top_level() || event.system == "sched") return false;
  std::string others;
  for (const auto tid : threads) others += (others.empty() ? "" : " && ") + ("common_pid != " + std::to_string(tid));
  others = '(' + others + ") || common_flags & " + std::to_string(in_interrupt_flags);
  const auto file = event.folder() + "/filter";
  const auto earlier = setting_value(file, buffer.folder.try_read(file).value_or("none"));
  if (buffer.set_if_offered(file, earlier == "0" ? others : '(' + earlier + ") && (" + others + ')')) return true;
  buffer.folder.try_write(file, earlier);
  return false;
}

FeedbackGuard::FeedbackGuard(const FtracePlan& plan, std::vector<std::int32_t> own_threads)
    : plan_{plan}, own_threads_{std::move(own_threads)}, candidates_{plan.events} {}

void FeedbackGuard::inspect(const TracePage& page) {
  overflowed_ = overflowed_ || page.follows_loss;
  const auto weight = std::exchange(unseen_pages_, 0);
  ++looks_;
  for (PageEvents events{page, std::endian::native}; events.next();) {
    // Each opens with its ID, its flags, a count and its thread.
    const auto payload = events.payload();
    bytes_ += weight * payload.size();
    if (payload.size() < 8 || (payload[2] & in_interrupt_flags) != 0) continue;
    const auto tid = static_cast<std::int32_t>(load<std::uint32_t>(&payload[4], std::endian::native));
    if (std::ranges::find(own_threads_, tid) != own_threads_.end())
      own_bytes_[load<std::uint16_t>(payload.data(), std::endian::native)] += weight * payload.size();
  }
}

void FeedbackGuard::end_round(Sink& sink) {
  constexpr std::size_t busy_bytes = 128 * 1024;
  constexpr int patient_rounds = 3;  // Our start, with its scan of /proc, is a burst that ends by itself.
  const auto own_bytes = std::exchange(own_bytes_, {});
  const auto bytes = std::exchange(bytes_, 0);
  looks_ = 0;
  std::size_t own = 0;
  for (const auto& [id, size] : own_bytes) own += size;
  const bool is_busy = std::exchange(overflowed_, false) || own >= busy_bytes;
  fed_rounds_ = is_busy && own > bytes / 2 ? fed_rounds_ + 1 : 0;
  if (fed_rounds_ < patient_rounds) return;
  fed_rounds_ = 0;
  const auto names = leave_out(own_bytes, own / 50);
  if (names.empty()) return;
  sink.tell("sonded was mostly recording its own work, so from now on it leaves out its own " + short_list(names));
}

std::vector<std::string> FeedbackGuard::leave_out(const std::map<std::uint16_t, std::size_t>& own_bytes,
                                                  std::size_t least) {
  const auto feeds = [&](const ChosenEvent& event) {
    const auto found = own_bytes.find(event_id(plan_.top, event).value_or(0));
    return found != own_bytes.end() && found->second >= least;
  };
  std::vector<std::string> names;
  for (const TraceBuffer& buffer : plan_.buffers) {
    if (!buffer.tracer.empty() && tracer_is_whole_ &&
        (feeds({"ftrace", "function", ""}) || feeds({"ftrace", "funcgraph_entry", ""}))) {
      tracer_is_whole_ = false;
      if (buffer.set_if_offered("set_ftrace_notrace_pid", id_lines(own_threads_))) names.emplace_back("function calls");
    }
    if (!buffer.has_events) continue;
    std::erase_if(candidates_, [&](const ChosenEvent& event) {
      if (!feeds(event)) return false;
      if (leave_out_threads(buffer, event, own_threads_)) names.push_back(event.full_name());
      return true;
    });
  }
  return names;
}

}  // namespace sonde
