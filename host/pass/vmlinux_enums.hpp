#pragma once

#include <functional>
#include <vector>

#include "host/code/symbols/symbolizer.hpp"
#include "host/formats/input.hpp"

namespace sonde {

// Completes event formats with the enumerators of the user's vmlinux. That can take seconds, so it is done only for a
// format that is about to be printed, and has names which nothing else has resolved. Keeps the references.
class VmlinuxEnums {
 public:
  VmlinuxEnums(const SymbolOptions& options, const Machine& machine, Input& input,
               std::function<void()> before_change = {});

  // Before an event is printed. The machine must stand at its time, and so know which kernel ran.
  void complete_format_of(ByteView payload) {
    if (symbolizer_) complete(payload);
  }
  std::vector<std::string> warnings() const;

 private:
  void complete(ByteView payload);

  Input& input_;
  std::function<void()> before_change_;
  std::optional<Symbolizer> symbolizer_;   // Nothing without a vmlinux.
  std::vector<const EventFormat*> tried_;  // By ID.
};

}  // namespace sonde
