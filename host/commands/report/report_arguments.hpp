#pragma once

#include "common/options/command.hpp"
#include "host/analysis/profiler.hpp"
#include "host/output/report.hpp"

namespace sonde {

struct ReportArguments {
  std::string path;
  std::optional<std::string> before_path;
  ProfileOptions options;
  ReportView view;
  bool folded = false;
  bool json = false;
  std::optional<std::string> html_path;
  std::optional<std::uint64_t> timeline_limit;

  // The options point into this.
  std::vector<Option> declare();
  // After they are set. Throws UsageError for flags that do not go together.
  void settle();
};

}  // namespace sonde
