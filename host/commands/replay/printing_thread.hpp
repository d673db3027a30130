#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "host/commands/replay/printer.hpp"
#include "host/output/writer.hpp"

namespace sonde {

// Turns events into lines and writes them on a second thread, in the order given, while the caller reads on.
//
// From an add until the next catch_up(), that thread owns `out` and the catalog's printing (append_text, visit_fields),
// and reads the catalog and `symbols`, which must not change. It touches nothing else of the caller's.
class PrintingThread {
 public:
  PrintingThread(std::unique_ptr<ReplayPrinter> printer, const KernelSymbols& symbols, Writer& out)
      : printer_{std::move(printer)}, symbols_{symbols}, out_{out} {}
  PrintingThread(const PrintingThread&) = delete;
  PrintingThread& operator=(const PrintingThread&) = delete;
  // Drops what has not been printed.
  ~PrintingThread();

  // Both copy what they are given, and wait if the thread is far behind. They and catch_up() throw if a write failed.
  void add_event(const Record& record, const Task& task, const EventWithFormat& event);
  void add_lines(std::string_view lines);
  // Returns with all that was added in `out`.
  void catch_up();

  bool holds_events() const { return holds_events_; }
  // As Writer::closed(), but at any time.
  bool closed() const { return closed_.load(std::memory_order_relaxed); }
  // Events with a damaged payload, after catch_up().
  std::uint64_t damaged() const { return damaged_; }

 private:
  // An event, or finished lines. Its bytes follow the last item's: the thread's name, then the payload or the lines.
  struct Item {
    std::uint64_t time_ns = 0;
    EventCatalog* catalog = nullptr;
    const EventFormat* format = nullptr;
    std::optional<std::uint32_t> cpu;
    std::optional<std::int32_t> pid;
    std::optional<std::int32_t> tid;
    std::uint32_t comm_size = 0;
    std::uint32_t size = 0;
    bool has_comm = false;
    bool is_event = false;
  };
  // Aligned so that the two threads do not write to one cache line.
  struct alignas(64) Batch {
    static constexpr std::size_t full_items = 2048;
    static constexpr std::size_t full_bytes = std::size_t{1} << 16;
    void keep(ByteView more);

    std::vector<Item> items;
    Bytes bytes;
    std::size_t used = 0;
  };

  Batch& filling() { return batches_[handed_over_ % batches_.size()]; }
  void hand_over_if_full();
  void wait_for_backlog(std::size_t most);
  void run();
  void print(Batch& batch);

  std::array<Batch, 8> batches_;
  std::unique_ptr<ReplayPrinter> printer_;
  const KernelSymbols& symbols_;
  Writer& out_;
  std::uint64_t damaged_ = 0;

  alignas(64) bool holds_events_ = false;
  std::atomic<bool> closed_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t handed_over_ = 0;  // Counts of batches, which may wrap. Only the caller changes this one.
  std::size_t printed_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread thread_;  // Started by the first full batch.
};

}  // namespace sonde
