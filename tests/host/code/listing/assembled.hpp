#pragma once

#include "tests/host/code/listing/objdump.hpp"
#include "tests/host/code/symbols/toolchain.hpp"

namespace sonde::test {

// One function at 0x10000, from the real assembler and linker. Each command comes with its options.
struct Assembled {
  static constexpr std::uint64_t start = 0x10000;

  Assembled(const std::string& assembler, const std::string& linker, const std::string& body)
      : path{build(folder, assembler, linker, body)}, file{open_elf(path)}, lister{Lister::of(file, &file)} {
    REQUIRE(lister);
    listing = lister->list({start, file.symbol_value("end_of_f").value() - start, "f"});
  }

  static std::string build(const ScratchFolder& folder, const std::string& assembler, const std::string& linker,
                           const std::string& body) {
    const auto source = folder.write("f.s", ".text\n.globl f\nf:\n" + body + "\n.text\nend_of_f:\n");
    output_of(assembler + " " + source + " -o " + source + ".o && " + linker + " -e f -Ttext=0x10000 " + source +
              ".o -o " + source + ".elf");
    return source + ".elf";
  }

  ScratchFolder folder;
  std::string path;
  ElfFile file;
  std::unique_ptr<Lister> lister;
  isa::Listing listing;
};

// A line of source, and what describe() must say of it.
struct Expected {
  std::string source;
  std::string effects;
};

inline std::string source_of(const std::vector<Expected>& lines) {
  std::string source;
  for (const auto& line : lines) source += line.source + "\n";
  return source;
}

inline void check_effects(const isa::Listing& listing, const std::vector<Expected>& lines) {
  REQUIRE(listing.items.size() == lines.size());
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto& item = listing.items[i];
    const std::string other = item.kind == isa::Item::Kind::data ? "data" : "undecoded";
    INFO(lines[i].source);
    CHECK((item.kind == isa::Item::Kind::instruction ? describe(item.instruction) : other) == lines[i].effects);
  }
}

}  // namespace sonde::test
