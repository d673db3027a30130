#include <fmt/core.h>

#include "host/code/isa/arm64/decode.hpp"
#include "host/code/isa/arm64/printer.hpp"
#include "host/code/listing/inline_data.hpp"
#include "host/code/listing/lister.hpp"

namespace sonde {
namespace {

class Arm64Lister : public Lister {
 public:
  Arm64Lister(const ElfFile& program, const ElfFile* symtab) : program_{program}, mapping_{symtab} {}

  isa::Listing list(const ElfFunction& function) override {
    isa::Listing listing{WordSize::bits64, arm64::convention, {}, {}};
    const auto bytes = function_bytes(program_, function);
    const auto is_data = data_words(bytes, function.address);
    for (std::size_t at = 0; at < bytes.size(); at += listing.items.back().bytes.size()) {
      auto& item = listing.items.emplace_back();
      item.address = function.address + at;
      item.bytes = bytes.subspan(at, bytes.size() - at >= 4 ? 4 : 1);
      if (item.bytes.size() < 4 || is_data[at / 4]) {
        show_as_data(item, program_.abi());
      } else {
        fill_instruction(item);
      }
    }
    return listing;
  }

 private:
  using Content = MappingSymbols::Content;

  // Instructions are little-endian in every program.
  static std::uint32_t bits_of(ByteView code) { return load<std::uint32_t>(code.data(), std::endian::little); }

  bool is_marked(std::uint64_t address, Content content) const {
    const auto stretch = mapping_.at(address);
    return stretch && stretch->content == content;
  }

  std::vector<bool> data_words(ByteView bytes, std::uint64_t start) const {
    std::vector<bool> is_data(bytes.size() / 4);
    const bool is_mapped = is_marked(start, Content::arm64);
    for (std::size_t word = 0; word < is_data.size(); ++word) {
      const auto address = start + 4 * word;
      if (is_mapped) is_data[word] = is_marked(address, Content::data);
      if (is_mapped || is_data[word]) continue;
      const auto instruction = arm64::decode(bits_of(bytes.subspan(4 * word)), address);
      const auto* literal = instruction ? literal_load(*instruction) : nullptr;
      if (literal == nullptr) continue;
      const auto first = (static_cast<std::uint64_t>(literal->sum.offset) - start) / 4;
      for (auto each = first; each < first + literal->size / 4U && each < is_data.size(); ++each) {
        is_data[static_cast<std::size_t>(each)] = true;
      }
    }
    return is_data;
  }

  void fill_instruction(isa::Item& item) {
    auto instruction = arm64::decode(bits_of(item.bytes), item.address);
    if (instruction && printer_.print(item)) {
      item.instruction = std::move(*instruction);
      show_literal(item, program_);
      return;
    }
    item.kind = isa::Item::Kind::undecoded;
    item.mnemonic = ".inst";
    item.operands = fmt::format("0x{:08x}", bits_of(item.bytes));
  }

  const ElfFile& program_;
  MappingSymbols mapping_;
  arm64::Arm64Printer printer_;
};

}  // namespace

std::unique_ptr<Lister> arm64_lister(const ElfFile& program, const ElfFile* symtab) {
  return std::make_unique<Arm64Lister>(program, symtab);
}

}  // namespace sonde
