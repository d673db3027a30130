#pragma once

#include "host/commands/record/live_view.hpp"
#include "host/formats/sonde/reader.hpp"
#include "host/remote/fetch.hpp"

namespace sonde {

// Lists the sampled files of a recording as it passes, for one that cannot be read again, as in a pipe.
class SampleWatch {
 public:
  SampleWatch() : files_{std::async(std::launch::async, [this] { return list(); })} {}
  ~SampleWatch() { feed_.close(); }

  void write(ByteView bytes) { feed_.write(bytes); }
  // Throws if the recording could not be read.
  std::vector<SampledFile> finish() {
    feed_.close();
    return files_.get();
  }

 private:
  std::vector<SampledFile> list() {
    try {
      return sampled_files(*open_recording(feed_.source([] {})));
    } catch (...) {
      feed_.close();
      throw;
    }
  }

  LiveFeed feed_;
  std::future<std::vector<SampledFile>> files_;
};

}  // namespace sonde
