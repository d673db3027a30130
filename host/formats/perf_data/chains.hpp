#pragma once

#include <map>

#include "host/formats/export/target_bytes.hpp"
#include "host/pass/stacks.hpp"

namespace sonde {

// Turns stack copies into call chains, since perf unwinds only some architectures, and only in its own byte order.
class UnwoundChains {
 public:
  // Keeps the references.
  UnwoundChains(const StackOptions& options, const Machine& machine, const Input& input);

  // As Sample::call_chain; it lasts until the next call. The machine must stand at the sample's time.
  ByteView chain_of(const Sample& sample, std::optional<std::int32_t> pid);
  void append_warnings(std::vector<std::string>& warnings) const;

 private:
  Symbolizer symbolizer_;
  Unwinder unwinder_;
  Stack stack_;
  TargetBytes chain_;
  std::uint64_t count_ = 0;
  std::map<CutReason, std::uint64_t> cuts_;
};

}  // namespace sonde
