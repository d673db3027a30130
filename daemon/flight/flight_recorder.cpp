#include "daemon/flight/flight_recorder.hpp"

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>

#include "common/base/typed_names.hpp"
#include "common/link/alarm.hpp"
#include "common/options/values.hpp"
#include "daemon/capture/log.hpp"
#include "daemon/capture/wake_up.hpp"
#include "daemon/flight/snapshot_errand.hpp"
#include "daemon/flight/snapshot_writer.hpp"
#include "daemon/flight/trigger_gate.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {
namespace {

constexpr std::chrono::seconds first_retry{1};
constexpr std::chrono::seconds slowest_retry{60};
constexpr std::uint64_t look_interval_ns = 5'000'000'000;

class FlightRecorder final : public Standby, private SnapshotDesk {
 public:
  FlightRecorder(asio::io_context& io, FlightSettings settings)
      : io_{io},
        settings_{std::move(settings)},
        store_{settings_.folder, settings_.quota},
        gate_{settings_.holdoff_ns, settings_.daily_limit},
        retry_{io},
        signals_{io, SIGUSR1},
        next_turn_{io},
        wake_{io, [this] { turn(); }} {
    await_signal();
    start_after({});
  }
  ~FlightRecorder() override {
    if (committer_.joinable()) committer_.join();
  }

  void pause() override {
    if (writer_) throw busy();
    paused_ = true;
    if (announced_) log_line("the flight recorder pauses for a host's recording");
    drop_recorder();
  }

  void go_on() override {
    if (std::exchange(paused_, false)) start_after({});
  }

  std::unique_ptr<Errand> answer(const wire::Frame& question, Link& link) override {
    return snapshot_errand(*this, question, link);
  }

  void shut_down(std::function<void()> done) override {
    exiting_ = true;
    on_exit_ = std::move(done);
    if (writer_) return writer_->cut_short(now_ns(), "sonded was told to exit");
    settle();
  }

 private:
  const SnapshotStore& store() const override { return store_; }

  std::vector<std::string> notices() const override {
    std::vector<std::string> notices;
    if (const auto why = why_not_recording(); !why.empty()) notices.push_back(why);
    if (!last_failure_.empty()) notices.push_back(last_failure_);
    if (skipped_ != 0) notices.push_back("triggers without a snapshot since the last one: " + std::to_string(skipped_));
    return notices;
  }

  void take_for(std::weak_ptr<Waiter> waiter) override {
    if (const auto why = why_not_recording(); !why.empty()) throw std::runtime_error{why};
    if (writer_) throw busy();
    waiter_ = std::move(waiter);
    begin_snapshot("sonde snapshot", now_ns());
  }

  static SetupError busy() { return {"the flight recorder is taking a snapshot", "try again when that is written"}; }

  std::string why_not_recording() const {
    if (paused_) return "the flight recorder is paused while a host records the device; end that recording first";
    if (!trouble_.empty()) return "the flight recorder cannot record: " + trouble_;
    return announced_ && !exiting_ ? "" : "the flight recorder is starting or stopping; try again in a moment";
  }

  void start_after(std::chrono::seconds delay) {
    retry_.set(delay, [this] {
      if (!paused_ && !exiting_ && !recorder_) start();
    });
  }

  void start() {
    Triggers::Handlers handlers{[this](std::uint64_t time_ns, const auto& cause) { on_trigger(time_ns, cause); },
                                [this](std::uint64_t count) { skip(count); }};
    try {
      free_at_start_ = read_free_memory().total;
      recorder_.emplace(
          settings_, [this] { wake_.request(); }, std::move(handlers));
      store_.clear_leftovers();  // Only now is it certain that no other daemon is writing one.
    } catch (const std::exception& error) {
      break_down(error.what());
    }
  }

  void drop_recorder() {
    recorder_.reset();
    return_free_memory();
    announced_ = broken_ = false;
  }

  // A snapshot in the making is finished first, with what there is.
  void break_down(const std::string& reason) {
    if (std::exchange(trouble_, reason) != reason)
      log_line("error: the flight recorder cannot record, and will try again: " + reason);
    broken_ = true;
    if (!writer_) return settle();
    writer_->cut_short(recorder_->ring().watermark_ns(), reason);
    recorder_->ring().seal();
  }

  // Does what had to wait until no snapshot was being taken.
  void settle() {
    if (exiting_) {
      drop_recorder();
      if (skipped_ != 0) log_line("triggers without a snapshot since the last one: " + std::to_string(skipped_));
      if (on_exit_) asio::post(io_, std::exchange(on_exit_, {}));
    } else if (broken_) {
      drop_recorder();
      start_after(std::exchange(retry_delay_, std::min(2 * retry_delay_, slowest_retry)));
    }
  }

  void turn() {
    if (!recorder_) return;
    try {
      recorder_->work();
      if (could_be_larger()) return start_anew();
    } catch (const std::exception& error) {
      // We would be gone by the time that such a trigger fires.
      if (!broken_ && !writer_ && error.what() == std::string_view{short_of_memory} && awaits_oom())
        on_trigger(recorder_->ring().watermark_ns(), "the device running out of memory");
      break_down(error.what());
    }
    if (recorder_ && !broken_ && recorder_->started_ns() && !std::exchange(announced_, true)) {
      trouble_.clear();
      retry_delay_ = first_retry;
      log_line("the flight recorder is on, and keeps its snapshots in " + store_.folder());
    }
    if (writer_ && !committer_.joinable()) write_some();
    const auto time = recorder_ && !next_turn_.is_set() ? recorder_->work_in() : std::nullopt;
    if (time) next_turn_.set(*time, [this] { turn(); });
  }

  bool awaits_oom() const {
    return std::ranges::any_of(
        settings_.triggers, [](const auto& trigger) { return event_matches(trigger.pattern, "oom", "mark_victim"); });
  }

  // A ring that was sized in a shortage would stay small for ever.
  bool could_be_larger() {
    if (writer_ || broken_ || !recorder_->instruments().budget().is_shrunk || now_ns() < next_look_ns_) return false;
    next_look_ns_ = now_ns() + look_interval_ns;
    return read_free_memory().total > 2 * free_at_start_;
  }

  void start_anew() {
    log_line("much more memory is free now, so the flight recorder starts anew");
    drop_recorder();
    start_after({});
  }

  void await_signal() {
    signals_.async_wait([this](std::error_code cancelled, int) {
      if (cancelled) return;
      await_signal();
      const auto why = writer_ ? busy().what() : why_not_recording();
      if (why.empty()) return begin_snapshot("SIGUSR1", now_ns());
      log_line("warning: no snapshot for SIGUSR1: " + why);
      skip(1);
    });
  }

  void on_trigger(std::uint64_t time_ns, const std::string& cause) {
    if (writer_ || exiting_ || !gate_.admit(time_ns)) return skip(1);
    triggered_ = true;
    begin_snapshot(cause, time_ns);
  }

  void skip(std::uint64_t triggers) {
    if (!writer_ || !writer_->count_skipped(triggers)) skipped_ += triggers;
  }

  void begin_snapshot(const std::string& cause, std::uint64_t time_ns) {
    log_line("taking a snapshot for " + cause);
    try {
      writer_.emplace(*recorder_, store_, settings_, wire::Snapshot{cause, time_ns, 0, 0, skipped_, 0});
      skipped_ = 0;
      wake_.request();
    } catch (const std::exception& error) {
      end_snapshot(error.what());
    }
  }

  void write_some() {
    try {
      const auto progress = writer_->step();
      if (progress == SnapshotWriter::Progress::busy) wake_.request();
      // Flash can take seconds to sync, in which the kernel's rings would overflow.
      if (progress == SnapshotWriter::Progress::written) committer_ = std::thread{[this] { commit(); }};
    } catch (const std::exception& error) {
      end_snapshot(error.what());
    }
  }

  void commit() {
    std::string failure;
    try {
      writer_->draft().commit();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    asio::post(io_, [this, failure] {
      committer_.join();
      end_snapshot(failure);
    });
  }

  void end_snapshot(const std::string& failure) {
    wire::SnapshotList taken;
    if (failure.empty()) {
      const Draft& draft = writer_->draft();
      taken = {{{draft.id(), draft.size(), "", 0}}, writer_->notices()};
      store_.describe(taken.snapshots.front());
      for (const auto& notice : taken.notices) log_line("warning: " + notice);
      log_line("wrote " + store_.path_of(draft.id()) + " (" + size_text(draft.size()) + ")");
      last_failure_.clear();
    } else {
      skipped_ += (waiter_.expired() ? 1 : 0) +
                  (writer_ ? writer_->summary().skipped_before + writer_->summary().skipped_during : 0);
      last_failure_ = "the last snapshot failed: " + failure;
      log_line("error: " + last_failure_);
    }
    writer_.reset();
    if (std::exchange(triggered_, false)) gate_.hold_off(now_ns());
    if (const auto waiter = std::exchange(waiter_, {}).lock()) (*waiter)(taken, failure);
    settle();
  }

  asio::io_context& io_;
  const FlightSettings settings_;
  const SnapshotStore store_;
  TriggerGate gate_;
  Alarm retry_;
  std::chrono::seconds retry_delay_ = first_retry;
  asio::signal_set signals_;
  Alarm next_turn_;
  WakeUp wake_;

  std::optional<RingRecorder> recorder_;
  bool announced_ = false;  // Its events are on.
  std::uint64_t free_at_start_ = 0;
  std::uint64_t next_look_ns_ = 0;
  bool broken_ = false;
  bool paused_ = false;
  bool exiting_ = false;
  std::string trouble_;  // Why it last could not record.
  std::function<void()> on_exit_;

  std::optional<SnapshotWriter> writer_;
  std::thread committer_;
  std::weak_ptr<Waiter> waiter_;
  bool triggered_ = false;
  std::uint64_t skipped_ = 0;  // Triggers of which no snapshot tells yet.
  std::string last_failure_;
};

}  // namespace

std::unique_ptr<Standby> make_flight_recorder(asio::io_context& io, FlightSettings settings) {
  return std::make_unique<FlightRecorder>(io, std::move(settings));
}

}  // namespace sonde
