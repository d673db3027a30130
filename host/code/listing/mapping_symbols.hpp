#pragma once

#include <vector>

#include "host/code/symbols/elf_file.hpp"

namespace sonde {

// The symbols $a, $t, $x and $d, by which the assemblers for ARM say what the bytes of a code section are.
class MappingSymbols {
 public:
  enum class Content : char { arm = 'a', thumb = 't', arm64 = 'x', data = 'd' };
  struct Stretch {
    Content content = Content::data;
    std::uint64_t end = 0;
  };

  // `symtab` may be null.
  explicit MappingSymbols(const ElfFile* symtab);

  // Nothing if no symbol comes before the address.
  std::optional<Stretch> at(std::uint64_t address) const;

 private:
  struct Mark {
    std::uint64_t address = 0;
    Content content = Content::data;
  };
  std::vector<Mark> marks_;  // In address order.
};

}  // namespace sonde
