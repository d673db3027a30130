#pragma once

#include "host/commands/replay/replay.hpp"
#include "host/remote/counter_arguments.hpp"
#include "host/remote/remote_recording.hpp"

namespace sonde {

struct RecordArguments {
  Target target;
  std::string path;
  bool resume = false;
  bool live = false;
  bool fetch = false;
  ReplayOptions view;
  RequestOptions what;
  std::vector<std::string> tables;
  Capture::Patience patience;

  // The options refer to this object.
  void add_to(std::vector<Option>& options);
  // Throws UsageError if the options do not fit together.
  Order order(const Warn& warn) const;
};

}  // namespace sonde
