#pragma once

#include <memory>
#include <string>

#include "common/base/file.hpp"
#include "common/base/status_line.hpp"

struct debuginfod_client;

namespace sonde {

// The servers that the user has named in DEBUGINFOD_URLS. Without any, it does nothing.
class Debuginfod {
 public:
  enum class Kind : bool { program, debug };
  struct Download {
    File file;  // Empty if no server has it.
    std::string path;
  };

  // A terminal on standard error shows the progress of a download that takes a while.
  Download find(Kind kind, ByteView build_id);
  // Why the servers are no longer asked, if they are not.
  const std::optional<std::string>& failure() const { return failure_; }

 private:
  Download ask(Kind kind, ByteView build_id);
  void show_progress(long done_bytes, long total_bytes);

  std::shared_ptr<debuginfod_client> client_;
  std::optional<std::string> failure_;
  std::string wanted_;
  std::optional<StatusLine> progress_;
};

}  // namespace sonde
