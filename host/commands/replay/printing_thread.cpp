#include "host/commands/replay/printing_thread.hpp"

#include <cstring>

namespace sonde {

PrintingThread::~PrintingThread() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

inline void PrintingThread::Batch::keep(ByteView more) {
  if (more.empty()) return;
  if (more.size() > bytes.size() - used) bytes.resize(used + more.size() + full_bytes);
  std::memcpy(bytes.data() + used, more.data(), more.size());
  used += more.size();
}

void PrintingThread::add_event(const Record& record, const Task& task, const EventWithFormat& event) {
  Batch& batch = filling();
  const auto comm = task.comm.value_or("");
  batch.items.push_back({record.time_ns, event.catalog, event.format, record.cpu, task.pid, task.tid,
                         static_cast<std::uint32_t>(comm.size()), static_cast<std::uint32_t>(event.payload.size()),
                         task.comm.has_value(), true});
  batch.keep(as_bytes(comm));
  batch.keep(event.payload);
  holds_events_ = true;
  hand_over_if_full();
}

void PrintingThread::add_lines(std::string_view lines) {
  Batch& batch = filling();
  batch.items.emplace_back().size = static_cast<std::uint32_t>(lines.size());
  batch.keep(as_bytes(lines));
  hand_over_if_full();
}

void PrintingThread::catch_up() {
  wait_for_backlog(0);
  print(filling());
  holds_events_ = false;
}

void PrintingThread::hand_over_if_full() {
  if (const Batch& batch = filling(); batch.items.size() < Batch::full_items && batch.used < Batch::full_bytes) return;
  if (holds_events_) symbols_.settle();
  if (!thread_.joinable()) thread_ = std::thread{[this] { run(); }};
  std::unique_lock lock{mutex_};
  const bool none_is_free = ++handed_over_ - printed_ == batches_.size();
  lock.unlock();
  changed_.notify_all();
  // Waiting for several at once spares most of the switches between the threads, where they share a core.
  wait_for_backlog(none_is_free ? batches_.size() / 2 : batches_.size());
}

void PrintingThread::wait_for_backlog(std::size_t most) {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [&] { return failure_ || handed_over_ - printed_ <= most; });
  if (failure_) std::rethrow_exception(failure_);
}

void PrintingThread::run() {
  try {
    for (;;) {
      std::unique_lock lock{mutex_};
      changed_.wait(lock, [this] { return stopping_ || printed_ != handed_over_; });
      if (stopping_) return;
      lock.unlock();
      print(batches_[printed_ % batches_.size()]);
      lock.lock();
      if (handed_over_ - ++printed_ <= batches_.size() / 2) changed_.notify_all();
    }
  } catch (...) {
    const std::lock_guard lock{mutex_};
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

void PrintingThread::print(Batch& batch) {
  Record record;
  const std::uint8_t* at = batch.bytes.data();
  for (const Item& item : batch.items) {
    if (out_.closed()) break;
    const ByteView body{at + item.comm_size, item.size};
    if (item.is_event) {
      record.time_ns = item.time_ns;
      record.cpu = item.cpu;
      Task task{item.pid, item.tid, std::nullopt};
      if (item.has_comm) task.comm = as_text({at, item.comm_size});
      if (!printer_->print_event(record, task, {body, item.catalog, item.format}, out_.buffer())) ++damaged_;
    } else {
      out_.buffer().append(as_text(body));
    }
    out_.flush_if_full();
    at = body.data() + body.size();
  }
  if (out_.closed()) closed_.store(true, std::memory_order_relaxed);
  batch.items.clear();
  batch.used = 0;
}

}  // namespace sonde
