#pragma once

#include "daemon/sources/source.hpp"

namespace sonde {

struct FileOutput {
  std::string path;
  wire::Request request;
  std::uint64_t memory = 0;
  std::vector<std::string> command;  // If any, the recording lasts while it runs,
  bool whole_device = false;         // and follows only it unless this is set.
};

// Records on the device itself, until the request's limit, the command's end, SIGINT, SIGTERM or SIGHUP.
void record_to_file(const FileOutput& output, const std::vector<SourceType>& sources);

}  // namespace sonde
