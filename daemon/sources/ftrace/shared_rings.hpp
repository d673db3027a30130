#pragma once

#include <list>
#include <mutex>

#include "daemon/sources/ftrace/page_ring.hpp"
#include "daemon/sources/loss_sums.hpp"

namespace sonde {

// The rings of one buffer, read for several recordings. The kernel gives each page once, and markers go only to the
// top-level buffer, so whichever recording reads a page leaves a copy for the others.
class SharedRings final : private Sink {
 public:
  SharedRings(const TraceFolder& buffer, const PageLayout& layout);

  // Its pages bear `buffer_index`. It keeps up to `backlog` bytes that others have read for it, and counts the rest as
  // lost. It must not outlive this object.
  std::unique_ptr<RingReader> subscribe(std::uint16_t buffer_index, std::size_t backlog);

 private:
  class Subscription;
  struct Inbox {
    std::vector<std::pair<std::uint32_t, Bytes>> pages{};  // By CPU.
    std::size_t size = 0;
    LossSums losses{};
  };

  std::span<std::uint8_t> reserve(const wire::Stream& stream, std::size_t size) override;
  void commit(std::size_t used) override;
  void lose(const wire::Loss& loss) override;
  // A PageRing has none of these.
  void add_block(const wire::Stream&, ByteView, ByteView) override {}
  void count_held(std::size_t) override {}
  void tell(const std::string&) override {}

  const TargetAbi abi_;
  // Never held while a recording's own sink is called, which may wait for the main thread.
  std::mutex mutex_;
  std::vector<PageRing> rings_;
  std::list<Subscription*> subscriptions_;
  const Subscription* reader_ = nullptr;
  Bytes pages_;
  wire::Stream pages_stream_;
};

}  // namespace sonde
