#include "daemon/capture/command_run.hpp"

#include <algorithm>

#include <asio/io_context.hpp>
#include <asio/signal_set.hpp>

#include "daemon/capture/count_errand.hpp"
#include "daemon/capture/recorder.hpp"

namespace sonde {
namespace {

// Tells how the command ended, unless it is destroyed first.
class ExitWatch {
 public:
  ExitWatch(asio::io_context& io, HeldCommand& command, std::function<void(const std::string&)> on_exit)
      : command_{command}, on_exit_{std::move(on_exit)}, signals_{std::make_shared<asio::signal_set>(io, SIGCHLD)} {
    await_exit();
  }
  ExitWatch(const ExitWatch&) = delete;
  ExitWatch& operator=(const ExitWatch&) = delete;

 private:
  void await_exit() {
    signals_->async_wait([this, alive = std::weak_ptr{signals_}](const std::error_code& error, int) {
      if (error || alive.expired()) return;
      if (const auto outcome = command_.outcome()) return on_exit_(*outcome);
      await_exit();
    });
  }

  HeldCommand& command_;
  std::function<void(const std::string&)> on_exit_;
  std::shared_ptr<asio::signal_set> signals_;
};

class CommandFeed final : public Feed {
 public:
  CommandFeed(asio::io_context& io, HeldCommand& command, std::unique_ptr<Feed> feed)
      : command_{command}, feed_{std::move(feed)}, watch_{io, command, [this](const std::string& how) { stop(how); }} {}

  std::vector<wire::Frame> take_frames() override {
    auto frames = feed_->take_frames();
    // Until the owner has this frame, a failure leaves no file behind.
    if (std::ranges::count(frames, wire::FrameType::started, &wire::Frame::type) != 0) command_.release();
    return frames;
  }
  void work() override { feed_->work(); }
  std::optional<std::chrono::milliseconds> work_in() override { return feed_->work_in(); }
  void stop(const std::string& reason) override { feed_->stop(reason); }
  bool ended() const override { return feed_->ended(); }
  std::optional<KeptFiles> take_files() override { return feed_->take_files(); }
  std::size_t window() const override { return feed_->window(); }

 private:
  HeldCommand& command_;
  std::unique_ptr<Feed> feed_;
  ExitWatch watch_;
};

}  // namespace

std::unique_ptr<Feed> CommandRun::record(wire::Request request, std::uint64_t memory, std::function<void()> wake) {
  if (!whole_device_) request.pids.push_back(command_.pid());
  return std::make_unique<CommandFeed>(
      io_, command_, std::make_unique<Recorder>(request, memory, read_free_memory(), std::move(wake)));
}

std::unique_ptr<Errand> CommandRun::count(wire::CountRequest request, Link& link) {
  if (!whole_device_) request.pids.push_back(command_.pid());
  auto errand = std::make_unique<CountErrand>(io_, request, link);
  errand->hold(std::make_shared<ExitWatch>(io_, command_, [&own = *errand](const std::string& how) { own.end(how); }));
  command_.release();
  return errand;
}

}  // namespace sonde
