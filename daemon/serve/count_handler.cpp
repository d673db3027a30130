#include "daemon/serve/count_handler.hpp"

#include <algorithm>

#include "common/wire/archive.hpp"
#include "daemon/capture/request_limits.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t longest_ns = std::uint64_t{1} << 62;

}  // namespace

CountHandler::CountHandler(asio::io_context& io, wire::CountRequest request, Link& link, Workload* workload)
    : link_{link},
      interval_ns_{std::clamp(request.interval_ns, wire::CountRequest::shortest_interval_ns, longest_ns)},
      duration_ns_{request.duration_ns != 0 ? std::min(request.duration_ns, longest_ns) : longest_ns},
      alarm_{io},
      cpu_watch_{io} {
  if (workload != nullptr) workload->add_to(request.pids);
  check_request(request);
  counters_.emplace(request);
  const auto zeros = counters_->read(false);
  counters_->switch_on();
  link_.send(wire::encode(wire::Counts{0, false, zeros.readings, zeros.notices}));
  await_interval();
  if (request.pids.empty()) watch_cpus();
  if (workload == nullptr) return;
  exit_watch_ = workload->watch(io, [this](const std::string& how) { end(how); });
  workload->release();
}

void CountHandler::watch_cpus() {
  cpu_watch_.set(std::chrono::milliseconds{300}, [this] {
    counters_->follow_hotplug();
    watch_cpus();
  });
}

void CountHandler::await_interval() {
  const auto elapsed_ns = counters_->elapsed_ns();
  const auto due_ns = std::min((elapsed_ns / interval_ns_ + 1) * interval_ns_, duration_ns_);
  const auto left_ns = due_ns - std::min(elapsed_ns, due_ns);
  alarm_.set(std::chrono::milliseconds{(left_ns + 999'999) / 1'000'000}, [this] {
    if (counters_->elapsed_ns() >= duration_ns_) return end("");
    // Totals lose nothing by waiting, so a stalled link only makes an interval longer.
    if (link_.idle()) link_.send(wire::encode(counters_->read(false)));
    await_interval();
  });
}

void CountHandler::on_frame(const wire::Frame& frame) {
  if (frame.type == wire::FrameType::stop) end("");
}

bool CountHandler::wind_up() {
  end("sonded was told to exit");
  return true;
}

void CountHandler::end(const std::string& reason) {
  if (!counters_) return;
  auto counts = counters_->read(true);
  counters_.reset();
  alarm_.cancel();
  cpu_watch_.cancel();
  if (!reason.empty()) counts.notices.push_back(reason);
  link_.send(wire::encode(counts));
  link_.finish();
}

}  // namespace sonde
