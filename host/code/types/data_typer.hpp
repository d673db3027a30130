#pragma once

#include <memory>

#include "host/code/isa/effects.hpp"
#include "host/code/symbols/elf_file.hpp"
#include "host/code/types/data_access.hpp"

namespace sonde {

// Names the data that the instructions of one file touch, from its DWARF and its code.
class DataTyper {
 public:
  // `debug` holds the DWARF, or is null. Both must outlast this.
  DataTyper(const ElfFile& program, const ElfFile* debug);
  ~DataTyper();

  // One for each item of a function's listing: nothing if that touches no memory.
  std::vector<std::optional<DataAccess>> accesses_in(const isa::Listing& listing);

 private:
  struct Knowledge;
  std::unique_ptr<Knowledge> knowledge_;
};

}  // namespace sonde
