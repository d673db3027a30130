#include "host/commands/record/live_view.hpp"

#include <algorithm>

#include "host/formats/sonde/reader.hpp"

namespace sonde {

class LiveFeed::Reader final : public ByteSource {
 public:
  Reader(LiveFeed& feed, std::function<void()> before_waiting)
      : feed_{feed}, before_waiting_{std::move(before_waiting)} {}

  std::size_t read_some(std::uint64_t, std::span<std::uint8_t> into) override {
    if (rest_.empty()) {
      chunk_ = feed_.take(before_waiting_).value_or(Bytes{});
      rest_ = chunk_;
    }
    const auto count = std::min(rest_.size(), into.size());
    std::ranges::copy(rest_.first(count), into.begin());
    rest_ = rest_.subspan(count);
    return count;
  }
  std::optional<std::uint64_t> size() const override { return std::nullopt; }
  std::string name() const override { return "the recording"; }

 private:
  LiveFeed& feed_;
  std::function<void()> before_waiting_;
  Bytes chunk_;
  ByteView rest_;
};

void LiveFeed::write(ByteView bytes) {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return closed_ || size_ < capacity; });
  if (closed_) return;
  chunks_.emplace_back(bytes.begin(), bytes.end());
  size_ += bytes.size();
  changed_.notify_all();
}

void LiveFeed::close() {
  const std::lock_guard lock{mutex_};
  closed_ = true;
  changed_.notify_all();
}

std::optional<Bytes> LiveFeed::take(const std::function<void()>& before_waiting) {
  std::unique_lock lock{mutex_};
  if (chunks_.empty()) {
    lock.unlock();
    before_waiting();
    lock.lock();
  }
  changed_.wait(lock, [this] { return closed_ || !chunks_.empty(); });
  if (chunks_.empty()) return std::nullopt;
  std::optional chunk{std::move(chunks_.front())};
  chunks_.pop_front();
  size_ -= chunk->size();
  changed_.notify_all();
  return chunk;
}

std::unique_ptr<ByteSource> LiveFeed::source(std::function<void()> before_waiting) {
  return std::make_unique<Reader>(*this, std::move(before_waiting));
}

LiveView::LiveView(const ReplayOptions& options, std::function<void()> on_leaving)
    : on_leaving_{std::move(on_leaving)}, warnings_{std::async(std::launch::async, [this, &options] {
        return show(options);
      })} {}

void LiveView::write_file(const std::string& path, std::uint64_t size) {
  const auto source = open_source(path);
  Bytes chunk(1 << 16);
  for (std::uint64_t offset = 0; offset < size && !chunk.empty(); offset += chunk.size()) {
    chunk.resize(static_cast<std::size_t>(std::min<std::uint64_t>(chunk.size(), size - offset)));
    chunk.resize(source->read(offset, chunk));
    write(chunk);
  }
}

std::vector<std::string> LiveView::finish() {
  feed_.close();
  return warnings_.get();
}

std::vector<std::string> LiveView::show(const ReplayOptions& options) {
  const auto leave = [this] {
    feed_.close();
    on_leaving_();
  };
  try {
    Writer out = Writer::standard_output();
    const auto input = open_recording(feed_.source([&] {
      out.flush();
      if (out.closed()) leave();
    }));
    auto warnings = replay(*input, options, out);
    if (out.closed()) leave();
    return warnings;
  } catch (...) {
    leave();
    throw;
  }
}

}  // namespace sonde
