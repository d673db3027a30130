#include "daemon/sources/ftrace/shared_rings.hpp"

#include <utility>

#include "common/abi/trace_page.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/doorbell.hpp"

namespace sonde {

class SharedRings::Subscription final : public RingReader {
 public:
  Subscription(SharedRings& shared, std::uint16_t index, std::size_t backlog)
      : shared_{shared}, index_{index}, backlog_{backlog} {
    const std::lock_guard lock{shared_.mutex_};
    shared_.reader_ = nullptr;
    // What waits in the rings is from before our time.
    if (!shared_.subscriptions_.empty()) {
      for (auto& ring : shared_.rings_) ring.drain_some(shared_, now_ns());
    }
    shared_.subscriptions_.push_back(this);
  }
  ~Subscription() override {
    const std::lock_guard lock{shared_.mutex_};
    shared_.subscriptions_.remove(this);
  }

  void add_waits(std::vector<int>& descriptors) const override {
    descriptors.push_back(doorbell_.descriptor());
    for (const auto& ring : shared_.rings_) descriptors.push_back(ring.descriptor());
  }
  void drain(Sink& sink, std::uint64_t until_ns) override {
    for (auto& ring : shared_.rings_) {
      for (bool done = false; !done;) read(sink, [&] { done = ring.drain_some(shared_, until_ns); });
    }
  }
  void flush(Sink& sink) override {
    for (auto& ring : shared_.rings_) read(sink, [&] { ring.flush(shared_); });
  }
  void settle(Sink& sink) override {
    for (auto& ring : shared_.rings_) read(sink, [&] { ring.settle(shared_); });
  }

  void receive(const wire::Stream& stream, ByteView pages) {
    const bool is_reading = shared_.reader_ == this;
    if (!is_reading && inbox_.size + pages.size() > backlog_) return drop(stream, pages);
    inbox_.pages.emplace_back(stream.cpu, Bytes{pages.begin(), pages.end()});
    inbox_.size += pages.size();
    // The rings are empty now, and will not wake it.
    if (!is_reading && inbox_.size > backlog_ / 4 && !std::exchange(is_rung_, true)) doorbell_.ring();
  }
  void receive(wire::Loss loss) {
    loss.stream.index = index_;
    add_loss(inbox_.losses, loss);
  }

 private:
  void drop(const wire::Stream& stream, ByteView pages) {
    while (const auto page = parse_trace_page(pages, shared_.abi_)) {
      wire::Loss loss{stream, LossCause::spool_full, page->time_ns, page->time_ns, 0};
      for (PageEvents events{*page, std::endian::native}; events.next(); ++*loss.count)
        loss.until_ns = events.time_ns();
      if (loss.count != 0U) receive(loss);
      pages = pages.subspan(page->used_size);
    }
  }

  void read(Sink& sink, const std::function<void()>& read_ring) {
    std::unique_lock lock{shared_.mutex_};
    shared_.reader_ = this;
    read_ring();
    const auto inbox = std::exchange(inbox_, {});
    if (std::exchange(is_rung_, false)) doorbell_.answer();
    lock.unlock();
    for (const auto& [key, loss] : inbox.losses) sink.lose(loss);
    for (const auto& [cpu, pages] : inbox.pages) sink.add({StreamKind::events, index_, cpu}, pages);
  }

  SharedRings& shared_;
  const std::uint16_t index_;
  const std::size_t backlog_;
  Doorbell doorbell_;
  Inbox inbox_;
  bool is_rung_ = false;
};

SharedRings::SharedRings(const TraceFolder& buffer, const PageLayout& layout)
    : abi_{layout.word_size, std::endian::native}, rings_{open_page_rings(buffer, 0, layout)} {}

std::unique_ptr<RingReader> SharedRings::subscribe(std::uint16_t buffer_index, std::size_t backlog) {
  return std::make_unique<Subscription>(*this, buffer_index, backlog);
}

std::span<std::uint8_t> SharedRings::reserve(const wire::Stream& stream, std::size_t size) {
  pages_stream_ = stream;
  pages_.resize(size);
  return pages_;
}

void SharedRings::commit(std::size_t used) {
  for (auto* subscription : subscriptions_) subscription->receive(pages_stream_, ByteView{pages_}.first(used));
}

void SharedRings::lose(const wire::Loss& loss) {
  for (auto* subscription : subscriptions_) subscription->receive(loss);
}

}  // namespace sonde
