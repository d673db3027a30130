// Input: an ELF file, or else a byte that chooses an instruction set and an address, and then a function's code.
#include <elf.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "host/code/listing/lister.hpp"

namespace {

using namespace sonde;

struct Target {
  std::uint16_t machine = EM_NONE;
  TargetAbi abi{WordSize::bits32, std::endian::little};
  std::uint32_t flags = 0;
  bool is_thumb = false;
};

constexpr TargetAbi little32{WordSize::bits32, std::endian::little};
constexpr TargetAbi big32{WordSize::bits32, std::endian::big};
constexpr TargetAbi little64{WordSize::bits64, std::endian::little};
constexpr TargetAbi big64{WordSize::bits64, std::endian::big};

constexpr std::array<Target, 13> targets{{
    {EM_ARM, little32},
    {EM_ARM, little32, 0, true},
    {EM_AARCH64, little64},
    {EM_PPC, big32},
    {EM_PPC64, big64},
    {EM_PPC64, little64},
    {EM_X86_64, little64},
    {EM_ARM, big32},
    {EM_ARM, big32, 0, true},
    {EM_ARM, big32, EF_ARM_BE8},
    {EM_ARM, big32, EF_ARM_BE8, true},
    {EM_AARCH64, big64},
    {EM_PPC, little32},
}};

// A header, one segment and no sections.
Bytes program_of(const Target& target, std::uint64_t address, ByteView code) {
  const bool is_wide = target.abi.word_size == WordSize::bits64;
  const std::size_t word = is_wide ? 8 : 4;
  const std::size_t header = is_wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
  const std::size_t segment = is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
  Bytes image{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3};
  const auto put = [&](std::size_t width, std::initializer_list<std::uint64_t> values) {
    for (const auto value : values) append_unsigned(image, value, width, target.abi.byte_order);
  };
  put(1, {word / 4, target.abi.byte_order == std::endian::big ? 2U : 1U, EV_CURRENT});
  image.resize(EI_NIDENT);
  put(2, {ET_EXEC, target.machine});
  put(4, {EV_CURRENT});
  put(word, {address, header, 0});
  put(4, {target.flags});
  put(2, {header, segment, 1, 0, 0, 0});

  put(4, {PT_LOAD});
  if (is_wide) put(4, {PF_R | PF_X});
  put(word, {header + segment, address, address, code.size(), code.size()});
  if (!is_wide) put(4, {PF_R | PF_X});
  put(word, {1});
  append(image, code);
  return image;
}

void require(bool holds) {
  if (!holds) std::abort();
}

bool is_writable(isa::Register number) { return number < isa::register_count; }

void check(const isa::Sum& sum) {
  for (const auto number : {sum.base, sum.index}) {
    require(is_writable(number) || number == isa::thread_pointer || number == isa::no_register);
  }
}

void check(const isa::Item& item, bool is_arm) {
  const auto& instruction = item.instruction;
  require(!item.bytes.empty() && !item.mnemonic.empty());
  require(std::ranges::all_of(item.mnemonic + item.operands, [](char each) { return each >= ' ' && each <= '~'; }));
  if (item.kind != isa::Item::Kind::instruction) {
    require(item.mnemonic.starts_with('.') && instruction.effects.empty() && instruction.flow == isa::Flow::next);
  }
  for (const auto& effect : instruction.effects) {
    require(is_writable(effect.target) || (effect.touches_memory() && effect.target == isa::no_register));
    require(effect.touches_memory() || (effect.size == 0 && !effect.is_float));
    check(effect.sum);
  }
  require(instruction.targets.empty() || instruction.flow == isa::Flow::jump || instruction.flow == isa::Flow::call);
  require(!is_arm || std::ranges::none_of(instruction.targets, [](std::uint64_t each) { return each % 2 != 0; }));
  require(!instruction.condition || instruction.may_skip);
}

// Gives the number of bytes that it covers.
std::size_t check(const isa::Listing& listing, const ElfFile& program) {
  for (const auto& fixed : listing.fixed) {
    require(is_writable(fixed.number));
    check(fixed.value);
  }
  std::size_t covered = 0;
  for (const auto& item : listing.items) {
    const auto& first = listing.items.front();
    require(item.address == first.address + covered && item.bytes.data() == first.bytes.data() + covered);
    check(item, program.machine() == EM_ARM);
    covered += item.bytes.size();
  }
  return covered;
}

void list_file(const ElfFile& program) {
  const auto lister = Lister::of(program, &program);
  if (!lister) return;
  auto functions = program.functions();
  functions.resize(std::min<std::size_t>(functions.size(), 8));
  for (const auto& function : functions) require(check(lister->list(function), program) <= function.size);
}

void list_code(std::uint8_t choice, ByteView code) {
  const auto& target = targets[choice % 16U % targets.size()];
  // Branches and literals wrap at both ends of the address space.
  const std::uint64_t top = target.abi.word_size == WordSize::bits64 ? UINT64_MAX : UINT32_MAX;
  const std::array<std::uint64_t, 4> addresses{0x10000, 0x10002, 0, (top - code.size()) & ~std::uint64_t{3}};
  const auto address = addresses[choice / 16U % addresses.size()];
  const auto program = ElfFile::open(program_of(target, address, code));
  if (!program) std::abort();
  const auto listing = Lister::of(*program, nullptr)->list({address, code.size(), "f", false, target.is_thumb});
  require(check(listing, *program) == code.size() && (code.empty() || listing.items.front().address == address));
}

}  // namespace

// libelf 0.188 does not free the section names that elf_strptr has read from some damaged files.
extern "C" const char* __lsan_default_suppressions() { return "leak:libelf.so"; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (const auto program = ElfFile::open(Bytes{data, data + size})) {
    list_file(*program);
  } else if (size != 0) {
    list_code(data[0], ByteView{data, size}.subspan(1));
  }
  return 0;
}
