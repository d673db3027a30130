#pragma once

#include <string>

namespace sonde {

// While it lasts, a SIGINT, SIGTERM or SIGHUP that ends the program first removes the file. One may exist at a time.
class RemovalOnSignal {
 public:
  explicit RemovalOnSignal(std::string path);
  RemovalOnSignal(const RemovalOnSignal&) = delete;
  RemovalOnSignal& operator=(const RemovalOnSignal&) = delete;
  ~RemovalOnSignal();

 private:
  std::string path_;
};

}  // namespace sonde
