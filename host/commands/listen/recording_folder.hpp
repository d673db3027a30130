#pragma once

#include <memory>

#include "common/wire/recording_writer.hpp"

namespace sonde {

// A device's own name, cut down to what is harmless in a file name, a terminal and a shell.
std::string tame_name(std::string_view name);

// The files of `sonde listen`: NAME-DATE-TIME-ID.sonde, where ID is the start of the recording's.
class RecordingFolder {
 public:
  // Creates the folder if need be. Throws if it cannot be written.
  explicit RecordingFolder(std::string path);

  std::unique_ptr<wire::RecordingWriter> create(const std::string& name, const std::string& recording_id) const;
  const std::string& path() const { return path_; }
  // Nothing if no file holds that recording. With a `name`, only the files of that name count. Any thread may call it,
  // and `keep_going` may throw to end a long read.
  std::unique_ptr<wire::RecordingWriter> reopen(const std::string& recording_id, const std::string& name,
                                                const std::function<void()>& keep_going) const;

 private:
  std::string path_;
};

}  // namespace sonde
