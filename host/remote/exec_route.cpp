#include "host/remote/exec_route.hpp"

#include <csignal>

#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include "common/base/text.hpp"
#include "host/remote/exec_child.hpp"

namespace sonde {
namespace {

class ExecRoute final : public Route {
 public:
  ExecRoute(asio::io_context& io, std::string command) : io_{io}, command_{std::move(command)} {}
  ~ExecRoute() override { end_child(); }

  std::string name() const override { return "exec:" + printable(command_); }

  void open(Handlers handlers) override {
    end_child();
    child_ = ExecChild::start(io_, command_, {}, SIGTERM);
    asio::post(io_, [this, weak = std::weak_ptr{child_}, handlers = std::move(handlers)] {
      if (!weak.expired()) handlers.on_connection({child_->channel(), name(), ""});
    });
  }

  std::string failure_detail() override {
    const auto fate = child_ ? child_->fate() : "";
    return fate.empty() ? "" : " (the command " + fate + ")";
  }

 private:
  void end_child() {
    if (const auto child = std::exchange(child_, nullptr)) child->end(std::chrono::seconds{2});
  }

  asio::io_context& io_;
  std::string command_;
  std::shared_ptr<ExecChild> child_;
};

}  // namespace

std::unique_ptr<Route> exec_route(asio::io_context& io, std::string command) {
  return std::make_unique<ExecRoute>(io, std::move(command));
}

}  // namespace sonde
