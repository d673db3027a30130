#pragma once

#include "host/code/unwind/arm/code_map.hpp"

namespace sonde::unwind {

// Where the functions of a file begin, as far as its unwind table or, on ARM32 and arm64, its code shows.
class FunctionStarts {
 public:
  // `code_map` is that of an ARM32 program, and else null. Keeps no reference.
  FunctionStarts(const ElfFile& program, const arm::CodeMap* code_map);

  // Of the function that holds the address. Both are the linker's.
  std::optional<std::uint64_t> start_of(std::uint64_t address) const;

 private:
  struct Extent {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
  };
  void read_eh_frame(const ElfFile& program);
  void add_guesses(const ElfFile& program, std::vector<std::uint64_t> starts);
  static const Extent* find(const std::vector<Extent>& extents, std::uint64_t address);

  std::vector<Extent> described_;  // Both are in order.
  std::vector<Extent> guessed_;    // Each reaches to the next.
};

}  // namespace sonde::unwind
