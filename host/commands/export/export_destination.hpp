#pragma once

#include <optional>

#include "common/base/output_file.hpp"
#include "host/commands/removal_on_signal.hpp"

namespace sonde {

// The file that an export writes to. The formats seek in it, so what is bound for a pipe goes through a temporary one.
class ExportDestination {
 public:
  explicit ExportDestination(const std::string& path);

  const std::string& path() const { return (temporary_ ? *temporary_ : output_).current_path(); }
  void commit();

 private:
  void copy_to_output();

  std::optional<RemovalOnSignal> removal_;  // It outlasts the files.
  OutputFile output_;
  std::optional<OutputFile> temporary_;
};

}  // namespace sonde
