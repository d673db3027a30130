#pragma once

#include <functional>
#include <memory>
#include <string>

namespace asio {
class io_context;
class thread_pool;
}  // namespace asio

namespace sonde {

// Threads that wait for the disk, so that the event loop need not.
class DiskThreads {
 public:
  DiskThreads(asio::io_context& io, std::size_t threads);
  ~DiskThreads();

  // `done` is called from the event loop, with what the task threw or else nothing.
  void run(std::function<void()> task, std::function<void(const std::exception_ptr&)> done);

 private:
  asio::io_context& io_;
  std::unique_ptr<asio::thread_pool> threads_;
};

}  // namespace sonde
