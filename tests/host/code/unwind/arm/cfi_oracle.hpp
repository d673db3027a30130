#pragma once

#include <string>
#include <vector>

#include "host/code/symbols/elf_file.hpp"

namespace sonde::test {

// How the code analysis of a stripped file compares with the compiler's own call frame information, at each
// instruction that the mapping symbols show and that information covers. Padding is left out.
struct Agreement {
  std::size_t same = 0;
  std::size_t other_register = 0;  // One counts from the frame pointer and the other from SP; the saves are the same.
  std::vector<std::uint32_t> unknown;
  std::vector<std::uint32_t> different;

  std::size_t total() const { return same + other_register + unknown.size() + different.size(); }
};

ElfFile open_elf(const std::string& path);
Agreement compare_with_cfi(const ElfFile& stripped, const ElfFile& debug);

}  // namespace sonde::test
