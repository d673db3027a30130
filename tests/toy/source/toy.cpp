// The smallest source: a counter that is polled every 20 ms. Every tenth reading is lost on purpose.
#include "daemon/sources/source.hpp"

namespace sonde {
namespace {

constexpr wire::Stream toy_stream{StreamKind{200}, 0, 0};

class ToySource final : public Source {
 public:
  Needs needs() override {
    return {.stream_types = {{toy_stream.kind, "toy", "toy reading", "toy readings", StreamEncoding::timed_records}},
            .streams = 1,
            .timers = {{20'000'000, [this](Sink& sink, std::uint64_t time_ns) { read(sink, time_ns); }}}};
  }

 private:
  void read(Sink& sink, std::uint64_t time_ns) {
    if (++count_ % 10 == 0) return sink.lose({toy_stream, LossCause::ring_full, time_ns, time_ns, 1});
    sink.add_record(toy_stream, time_ns, as_bytes(std::to_string(count_)));
  }

  std::uint64_t count_ = 0;
};

}  // namespace

SourceType toy_source() {
  return {"toy", [](SourceContext&) { return std::make_unique<ToySource>(); }};
}

}  // namespace sonde
