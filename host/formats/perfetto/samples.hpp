#pragma once

#include <set>

#include "host/formats/perfetto/identities.hpp"
#include "host/pass/stacks.hpp"
#include "host/pass/weights.hpp"

namespace sonde::perfetto {

// One device's samples, with a sequence of packets for each counter. Stacks are named only at the end, and must come
// before the samples that use them, so those wait in another file.
class Samples {
 public:
  // Keeps the references.
  Samples(Trace& trace, PacketFile& waiting, const Input& input, const Machine& machine, const StackOptions& options)
      : trace_{trace}, waiting_{waiting}, input_{input}, collector_{options, machine, input} {}

  // `cpu` and `thread` are the trace's numbers, and `pid` is the device's.
  void add(const Record& record, const Sample& sample, std::uint32_t cpu, Identities::Thread thread,
           std::optional<std::int32_t> pid);
  void add_loss(std::uint64_t time_ns, std::uint32_t cpu, std::uint64_t count);
  // Writes each sequence's opening and its stacks to the trace. Returns warnings.
  std::vector<std::string> finish();

 private:
  struct Sequence {
    std::uint32_t id = 0;
    std::set<std::uint32_t> stacks;
    Periods periods;
    std::map<std::uint32_t, std::uint64_t> totals;  // Of the periods, by CPU.
  };

  Sequence& sequence_of(std::uint32_t counter);

  Trace& trace_;
  PacketFile& waiting_;
  const Input& input_;
  StackCollector collector_;
  std::map<std::uint32_t, Sequence> sequences_;
};

}  // namespace sonde::perfetto
