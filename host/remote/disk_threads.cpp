#include "host/remote/disk_threads.hpp"

#include <utility>

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/thread_pool.hpp>

namespace sonde {

DiskThreads::DiskThreads(asio::io_context& io, std::size_t threads)
    : io_{io}, threads_{std::make_unique<asio::thread_pool>(threads)} {}

DiskThreads::~DiskThreads() { threads_->join(); }

void DiskThreads::run(std::function<void()> task, std::function<void(const std::exception_ptr&)> done) {
  asio::post(*threads_, [this, task = std::move(task), done = std::move(done)]() mutable {
    std::exception_ptr failure;
    try {
      std::exchange(task, {})();
    } catch (...) {
      failure = std::current_exception();
    }
    asio::post(io_, [failure, done = std::move(done)] { done(failure); });
  });
}

}  // namespace sonde
