#pragma once

#include <map>
#include <memory>

#include "daemon/sources/perf/perf_event.hpp"
#include "daemon/sources/perf/perf_ring.hpp"

namespace sonde {

class EventRings;

struct EventSettings {
  PerfFeatures features;
  StreamKind kind{};
  std::uint16_t index = 0;
  std::vector<std::int32_t> threads;  // With none, it watches whole CPUs; with some, those and all that they start.
  std::vector<std::uint32_t> cpus;    // Ascending. With none, all.
  std::vector<std::uint32_t> silent_cpus;  // Those on which it is known not to interrupt.
  const EventRings* leader = nullptr;      // Of its group. It has the same threads, and is drained first.
  std::size_t ring_size = 0;
  std::size_t largest_record = PerfRing::largest_map_record;
  std::string filter;                                                      // For a tracepoint.
  std::function<std::unique_ptr<RecordPacker>(wire::Stream)> make_packer;  // May be empty.
};

// One kind of perf event on every CPU that has it, with a ring for each. It starts switched off.
class EventRings final : public RingReader {
 public:
  EventRings(const perf_event_attr& attributes, EventSettings settings);
  ~EventRings() override;
  void switch_on();

  void add_waits(std::vector<int>& descriptors) const override;
  void drain(Sink& sink, std::uint64_t until_ns) override;
  void flush(Sink& sink) override;
  void switch_off() override;
  void settle(Sink& sink) override;

 private:
  class CpuEvents;
  bool wants(std::uint32_t cpu) const;
  File open_event(std::int32_t tid, std::uint32_t cpu) const;
  // Returns the errno of a ring that could not be mapped, which is an outage, or else 0.
  int open_cpu(std::uint32_t cpu);
  void follow_hotplug(Sink& sink);
  void report_outages(Sink& sink);
  // Up to now, which it returns.
  std::uint64_t report_gap(Sink& sink, std::uint32_t cpu, LossCause cause, std::uint64_t since_ns);

  // A CPU that gives nothing, and goes on doing so.
  struct Outage {
    LossCause cause{};
    std::uint64_t reported_ns = 0;
    std::uint64_t retry_ns = 0;
  };

  perf_event_attr attributes_;
  EventSettings settings_;
  std::map<std::uint32_t, std::shared_ptr<CpuEvents>> cpus_;
  std::map<std::uint32_t, Outage> outages_;
  std::size_t wanted_cpus_ = 0;  // Online or not.
  std::uint64_t hotplug_checked_ns_;
  bool on_ = false;
};

}  // namespace sonde
