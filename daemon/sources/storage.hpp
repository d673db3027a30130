#pragma once

#include <string>

namespace sonde {

// What becomes of the files in a folder.
struct Storage {
  bool in_ram = false;
  bool read_only = false;
};

// The path need not exist yet.
Storage storage_at(std::string path);

}  // namespace sonde
