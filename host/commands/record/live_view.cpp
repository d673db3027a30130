#include "host/commands/record/live_view.hpp"

#include "host/formats/sonde/reader.hpp"

namespace sonde {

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
