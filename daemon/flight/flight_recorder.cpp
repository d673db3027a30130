#include "daemon/flight/flight_recorder.hpp"

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>

#include "common/base/typed_names.hpp"
#include "common/options/values.hpp"
#include "daemon/flight/snapshot_writer.hpp"
#include "daemon/sources/log.hpp"
#include "daemon/sources/storage.hpp"

namespace sonde {
namespace {

constexpr std::chrono::seconds first_retry{1};
constexpr std::chrono::seconds slowest_retry{60};
constexpr std::uint64_t look_interval_ns = 5'000'000'000;

class RestartingFlightRecorder final : public FlightRecorder {
 public:
  RestartingFlightRecorder(CaptureEnvironment& environment, FlightSettings settings)
      : environment_{environment},
        settings_{std::move(settings)},
        store_{settings_.folder, settings_.quota},
        gate_{settings_.holdoff_ns, settings_.daily_limit},
        retry_{environment.io},
        signals_{environment.io, SIGUSR1} {
    await_signal();
    start_after({});
  }

  const SnapshotStore& store() const override { return store_; }

  std::vector<std::string> notices() const override {
    std::vector<std::string> notices;
    if (const auto why = why_not_recording(); !why.empty()) notices.push_back(why);
    if (!last_failure_.empty()) notices.push_back(last_failure_);
    if (skipped_ != 0) notices.push_back(skipped_text());
    if (auto text = in_ram_text()) notices.push_back(std::move(*text));
    return notices;
  }

  void take_for(std::weak_ptr<Waiter> waiter) override {
    if (const auto why = why_not_recording(); !why.empty()) throw std::runtime_error{why};
    if (snapshot() != nullptr) throw busy();
    begin_snapshot("sonde snapshot", environment_.clock(), std::move(waiter));
  }

  bool has_capture() const override { return std::holds_alternative<Running>(state_); }

  void offer_way() override {
    if (has_capture()) running().flight->capture().offer_way(snapshot() == nullptr);
  }

  std::shared_ptr<void> pause() override {
    log_line("the flight recorder pauses for a host's recording, which has no room beside it");
    enter<Paused>();
    return {this, [this](void*) {
              if (std::holds_alternative<Paused>(state_)) start_after({});
            }};
  }

  void shut_down(std::function<void()> done) override {
    if (snapshot() == nullptr) return exit(std::move(done));
    snapshot()->writer.cut_short(environment_.clock(), "sonded was told to exit");
    running().then = Exit{std::move(done)};
  }

 private:
  // A snapshot in the making.
  struct Snapshotting {
    Snapshotting(FlightCapture& flight, const SnapshotStore& store, const FlightSettings& settings,
                 wire::Snapshot summary)
        : writer{flight, store, settings, std::move(summary)} {}
    SnapshotWriter writer;
    std::weak_ptr<Waiter> waiter;
    bool is_triggered = false;
    std::jthread committer;
  };
  // What follows a snapshot, which is finished first with what there is.
  struct GoOn {};
  struct Restart {};
  struct Exit {
    std::function<void()> done;
  };

  struct Waiting {};  // For the time of the next try.
  struct Running {
    std::optional<FlightCapture> flight;
    std::uint64_t free_at_start = 0;
    std::uint64_t next_look_ns = 0;
    std::optional<Snapshotting> snapshot;
    std::variant<GoOn, Restart, Exit> then;
  };
  struct Paused {};
  struct Stopped {};

  template <class State>
  void enter() {
    retry_.cancel();
    state_.emplace<State>();
    return_free_memory();
  }
  Running& running() { return std::get<Running>(state_); }
  Snapshotting* snapshot() { return has_capture() && running().snapshot ? &*running().snapshot : nullptr; }

  static SetupError busy() { return {"the flight recorder is taking a snapshot", "try again when that is written"}; }
  std::string skipped_text() const {
    return "triggers without a snapshot since the last one: " + std::to_string(skipped_);
  }

  std::optional<std::string> in_ram_text() const {
    if (!storage_at(store_.folder()).in_ram) return std::nullopt;
    return "the snapshots in " + store_.folder() +
           " lie in RAM, and a reboot or a power cut loses them; set snapshot-dir to a folder on flash";
  }

  std::string why_not_recording() const {
    if (std::holds_alternative<Paused>(state_))
      return "the flight recorder is paused while a host records the device; end that recording first";
    if (!trouble_.empty()) return "the flight recorder cannot record: " + trouble_;
    const auto* on = std::get_if<Running>(&state_);
    if (on != nullptr && on->flight->started_ns() && std::holds_alternative<GoOn>(on->then)) return "";
    return "the flight recorder is starting or stopping; try again in a moment";
  }

  void start_after(std::chrono::seconds delay) {
    enter<Waiting>();
    retry_.set(delay, [this] { start(); });
  }

  void start() {
    TriggerHandlers handlers{[this](std::uint64_t time_ns, const auto& cause) { on_trigger(time_ns, cause); },
                             [this](std::uint64_t count) { skip(count); }};
    auto& on = state_.emplace<Running>();
    try {
      const auto free = environment_.free_without_captures();
      on.free_at_start = free.total;
      on.flight.emplace(environment_, settings_, free, std::move(handlers), [this] { turn(); });
      store_.clear_leftovers();  // Only now is it certain that no other daemon is writing one.
    } catch (const std::exception& error) {
      break_down(error.what());
    }
  }

  void break_down(const std::string& reason) {
    if (std::exchange(trouble_, reason) != reason)
      log_line("error: the flight recorder cannot record, and will try again: " + reason);
    if (snapshot() == nullptr) return retry();
    auto& on = running();
    if (std::holds_alternative<GoOn>(on.then)) on.then = Restart{};
    on.snapshot->writer.cut_short(on.flight->ring().watermark_ns(), reason);
    on.flight->ring().seal();
    on.flight->capture().abandon(reason);  // An application that needs our rings will not wait for the snapshot.
  }

  void retry() { start_after(std::exchange(retry_delay_, std::min(2 * retry_delay_, slowest_retry))); }

  void exit(std::function<void()> done) {
    enter<Stopped>();
    if (skipped_ != 0) log_line(skipped_text());
    asio::post(environment_.io, std::move(done));
  }

  void turn() {
    FlightCapture& flight = *running().flight;
    try {
      const bool was_on = flight.started_ns().has_value();
      flight.advance();
      if (!was_on && flight.started_ns()) announce();
      if (could_be_larger()) {
        log_line("much more memory is free now, so the flight recorder starts anew");
        return start_after({});
      }
    } catch (const std::exception& error) {
      // We would be gone by the time that such a trigger fires.
      if (snapshot() == nullptr && flight.capture().is_short_of_memory() && awaits_oom())
        on_trigger(flight.ring().watermark_ns(), "the device running out of memory");
      break_down(error.what());
    }
    if (snapshot() != nullptr && !snapshot()->committer.joinable()) write_some();
  }

  void announce() {
    trouble_.clear();
    retry_delay_ = first_retry;
    if (const auto text = in_ram_text()) log_line("warning: " + *text);
    log_line("the flight recorder is on, and keeps its snapshots in " + store_.folder());
  }

  bool awaits_oom() const {
    return std::ranges::any_of(
        settings_.triggers, [](const auto& trigger) { return event_matches(trigger.pattern, "oom", "mark_victim"); });
  }

  // A ring that was sized in a shortage would stay small for ever.
  bool could_be_larger() {
    auto& on = running();
    const auto now = environment_.clock();
    if (on.snapshot || !on.flight->capture().allotment().is_shrunk || now < on.next_look_ns) return false;
    on.next_look_ns = now + look_interval_ns;
    return environment_.read_free().total > 2 * on.free_at_start;
  }

  void await_signal() {
    signals_.async_wait([this](std::error_code cancelled, int) {
      if (cancelled) return;
      await_signal();
      const auto why = snapshot() != nullptr ? busy().what() : why_not_recording();
      if (why.empty()) return begin_snapshot("SIGUSR1", environment_.clock());
      log_line("warning: no snapshot for SIGUSR1: " + why);
      skip(1);
    });
  }

  void on_trigger(std::uint64_t time_ns, const std::string& cause) {
    if (snapshot() != nullptr || !gate_.admit(time_ns)) return skip(1);
    begin_snapshot(cause, time_ns, {}, true);
  }

  void skip(std::uint64_t triggers) {
    if (snapshot() == nullptr || !snapshot()->writer.count_skipped(triggers)) skipped_ += triggers;
  }

  void begin_snapshot(const std::string& cause, std::uint64_t time_ns, std::weak_ptr<Waiter> waiter = {},
                      bool is_triggered = false) {
    log_line("taking a snapshot for " + cause);
    auto& on = running();
    try {
      on.snapshot.emplace(*on.flight, store_, settings_, wire::Snapshot{cause, time_ns, 0, 0, skipped_, 0});
    } catch (const std::exception& error) {
      return tell_outcome(waiter, is_triggered, {}, error.what());
    }
    on.snapshot->waiter = std::move(waiter);
    on.snapshot->is_triggered = is_triggered;
    skipped_ = 0;
    on.flight->capture().request_turn();
  }

  void write_some() {
    try {
      const auto progress = snapshot()->writer.step();
      if (progress == SnapshotWriter::Progress::busy) running().flight->capture().request_turn();
      // Flash can take seconds to sync, in which the kernel's rings would overflow.
      if (progress == SnapshotWriter::Progress::written)
        snapshot()->committer = std::jthread{[this, &draft = snapshot()->writer.draft()] { commit(draft); }};
    } catch (const std::exception& error) {
      end_snapshot(error.what());
    }
  }

  void commit(Draft& draft) {
    std::string failure;
    try {
      draft.commit();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    asio::post(environment_.io, [this, failure] { end_snapshot(failure); });
  }

  void end_snapshot(const std::string& failure) {
    auto& on = running();
    auto& writer = on.snapshot->writer;
    wire::SnapshotList taken;
    if (failure.empty()) {
      const Draft& draft = writer.draft();
      taken = {{{draft.id(), draft.size(), "", 0}}, writer.notices()};
      store_.describe(taken.snapshots.front());
      for (const auto& notice : taken.notices) log_line("warning: " + notice);
      if (auto text = in_ram_text()) taken.notices.push_back(std::move(*text));
      log_line("wrote " + store_.path_of(draft.id()) + " (" + size_text(draft.size()) + ")");
    } else {
      skipped_ += writer.summary().skipped_before + writer.summary().skipped_during;
    }
    const auto waiter = on.snapshot->waiter;
    const bool is_triggered = on.snapshot->is_triggered;
    on.snapshot.reset();
    tell_outcome(waiter, is_triggered, taken, failure);
    if (auto* leaving = std::get_if<Exit>(&on.then)) return exit(std::move(leaving->done));
    if (std::holds_alternative<Restart>(on.then)) retry();
  }

  void tell_outcome(const std::weak_ptr<Waiter>& waiter, bool is_triggered, const wire::SnapshotList& taken,
                    const std::string& failure) {
    last_failure_ = failure.empty() ? "" : "the last snapshot failed: " + failure;
    if (!failure.empty()) {
      log_line("error: " + last_failure_);
      if (waiter.expired()) ++skipped_;
    }
    if (is_triggered) gate_.hold_off(environment_.clock());
    if (const auto host = waiter.lock()) (*host)(taken, failure);
  }

  CaptureEnvironment& environment_;
  const FlightSettings settings_;
  const SnapshotStore store_;
  TriggerGate gate_;
  Alarm retry_;
  std::chrono::seconds retry_delay_ = first_retry;
  asio::signal_set signals_;
  std::string trouble_;        // Why it last could not record.
  std::string last_failure_;   // Of a snapshot.
  std::uint64_t skipped_ = 0;  // Triggers of which no snapshot tells yet.
  std::variant<Waiting, Running, Paused, Stopped> state_;
};

}  // namespace

std::unique_ptr<FlightRecorder> FlightRecorder::make(CaptureEnvironment& environment, FlightSettings settings) {
  return std::make_unique<RestartingFlightRecorder>(environment, std::move(settings));
}

}  // namespace sonde
