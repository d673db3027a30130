#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/file.hpp"

namespace sonde {

// A file that cannot harm what is at its path by failing. It starts as PATH.part, readable by its owner alone, and is
// removed again unless kept. "-" is standard output; devices and pipes are written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  // Takes up the file that an earlier object for `path` left at `left_at`. Throws if that one is still writing it.
  OutputFile(std::string path, const std::string& left_at);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(ByteView bytes);
  // Drops what is beyond `size`, and goes on from there.
  void cut(std::uint64_t size);
  // A task for any thread, which makes what has been written so far survive a power cut, or throws.
  std::function<void()> sync_task();
  // The content is now worth having, finished or not. It moves to the path if nothing there would be lost.
  void keep();
  // The content is whole, and replaces what is at the path.
  void commit();

  bool is_plain_file() const;
  const std::string& current_path() const { return current_path_; }

 private:
  void move_into_place();

  std::string path_;
  std::string current_path_;
  std::shared_ptr<File> file_ = std::make_shared<File>();  // With the tasks that sync it.
  bool kept_ = false;
  bool name_is_synced_ = false;
};

// The newest of `path` and the part files beside it, or `path` if none is there.
std::string latest_output_for(const std::string& path);

}  // namespace sonde
