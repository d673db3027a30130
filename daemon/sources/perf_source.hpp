#pragma once

#include <linux/perf_event.h>

#include <map>
#include <memory>

#include "common/base/error.hpp"
#include "daemon/sources/perf_ring.hpp"

namespace sonde {

// perf_event_open failed.
struct PerfError : SetupError {
  explicit PerfError(int error_number);
  int number;
};

struct PerfSettings {
  LossSource kind{};
  std::uint16_t index = 0;
  std::vector<std::int32_t> threads;  // With none, it watches whole CPUs; with some, those and all that they start.
  std::size_t ring_size = 0;
  std::size_t largest_record = PerfRing::largest_map_record;
  std::string filter;                                                      // For a tracepoint.
  std::function<std::unique_ptr<RecordPacker>(wire::Stream)> make_packer;  // May be empty.
};

// One kind of perf event on every CPU, with a ring for each. It starts switched off.
class PerfSource final : public Source {
 public:
  PerfSource(const perf_event_attr& attributes, PerfSettings settings);
  ~PerfSource() override;
  void switch_on();

  void add_waits(std::vector<int>& descriptors) const override;
  void drain(Sink& sink, std::uint64_t until_ns) override;
  void flush(Sink& sink) override;
  void switch_off() override;
  void settle(Sink& sink) override;

 private:
  class CpuEvents;
  void open_cpu(std::uint32_t cpu);
  void follow_hotplug(Sink& sink);

  perf_event_attr attributes_;
  PerfSettings settings_;
  std::map<std::uint32_t, std::unique_ptr<CpuEvents>> cpus_;
  std::vector<std::uint32_t> online_;
  std::uint64_t hotplug_checked_ns_;
  bool on_ = false;
};

}  // namespace sonde
