#pragma once

#include <unordered_map>

#include "host/code/symbols/dynamic_table.hpp"
#include "host/code/symbols/range_map.hpp"
#include "host/code/types/member_finder.hpp"
#include "host/code/types/type_table.hpp"
#include "host/code/unwind/cfi.hpp"

namespace sonde::types {

// What a program's file tells about addresses without its DWARF types. Keeps the references.
class ProgramImage {
 public:
  enum class Region : std::uint8_t {
    none,
    literals,  // Code, the GOT or the TOC: what is loaded from there was put there by the compiler or the linker.
    constants,
    data,
  };
  // What the loader leaves in a word.
  struct Content {
    std::optional<std::uint64_t> number;
    std::string_view import;  // The symbol, if it is the address of something in another file.
  };
  struct FrameBase {
    std::uint8_t number = 0;
    std::int32_t to_cfa = 0;
  };

  ProgramImage(const ElfFile& program, const ElfFile* debug);

  TargetAbi abi() const { return program_.abi(); }
  Region region_of(std::uint64_t address);
  Content content_at(std::uint64_t address, std::size_t size) const;
  // The register that the call frame information measures from, at that instruction.
  std::optional<FrameBase> frame_base_at(std::uint64_t address) const;

  bool is_guard_address(std::uint64_t address) const { return address == guard_address_; }
  bool is_guard_in_thread(std::int64_t offset) const;

 private:
  const ElfFile& program_;
  DynamicTable dynamic_;
  RangeMap<Region> regions_;
  std::unordered_map<std::uint64_t, ElfRelocation> relocations_;
  std::vector<unwind::CfiTable> frame_tables_;
  std::optional<std::uint64_t> guard_address_;
};

constexpr std::string_view guard_symbol = "__stack_chk_guard";

// All that is known of one file, for each of its functions to draw on.
struct Program {
  Program(const ElfFile& file, const ElfFile* debug)
      : image{file, debug},
        index{debug},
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
