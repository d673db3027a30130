#pragma once

#include "host/code/types/member_finder.hpp"
#include "host/code/types/program_image.hpp"
#include "host/code/types/type_table.hpp"

namespace sonde::types {

// All that is known of one file, for each of its functions to draw on.
struct Program {
  Program(const ElfFile& file, const ElfFile* debug)
      : image{file, debug},
        index{debug != nullptr ? debug->dwarf() : nullptr},
        types{index, file.abi()},
        members{file.abi().word_bytes()},
        word_bytes{file.abi().word_bytes()} {}

  std::uint64_t as_address(std::int64_t number) const {
    return word_bytes == 4 ? static_cast<std::uint32_t>(number) : static_cast<std::uint64_t>(number);
  }

  ProgramImage image;
  DwarfIndex index;
  TypeTable types;
  MemberFinder members;
  std::size_t word_bytes;
};

}  // namespace sonde::types
