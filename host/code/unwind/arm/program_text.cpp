#include "host/code/unwind/arm/program_text.hpp"

#include <algorithm>

#include <gelf.h>

namespace sonde::arm {
namespace {

// The analysis takes about 2 bytes of memory for each byte of code. The largest browsers have half of this.
constexpr std::size_t most_code_bytes = 256 << 20;

}  // namespace

std::endian code_order_of(const ElfFile& program) {
  GElf_Ehdr header{};
  const bool is_be8 = gelf_getehdr(program.handle(), &header) != nullptr && (header.e_flags & EF_ARM_BE8) != 0;
  return is_be8 ? std::endian::little : program.abi().byte_order;
}

ProgramText::ProgramText(const ElfFile& program)
    : code_order_{code_order_of(program)}, data_order_{program.abi().byte_order} {
  auto ranges = program.code();
  std::ranges::sort(ranges, {}, &ElfRange::address);
  std::uint64_t end = 0;
  std::size_t total = 0;
  for (const auto& range : ranges) {
    const auto size = range.bytes.size() & ~std::size_t{1};
    // The last page stays out, so that no address near the code wraps.
    const bool fits = size <= most_code_bytes - total && range.address < UINT32_MAX - 4096 - size;
    if (size == 0 || !fits || range.address < end || range.address % 2 != 0) continue;
    regions_.push_back({static_cast<std::uint32_t>(range.address), range.bytes.first(size)});
    end = range.address + size;
    total += size;
  }
}

ByteView ProgramText::bytes_from(std::uint32_t address) const {
  auto region = std::ranges::upper_bound(regions_, address, {}, &Region::address);
  if (region == regions_.begin()) return {};
  const auto offset = address - (--region)->address;
  return offset < region->bytes.size() ? region->bytes.subspan(offset) : ByteView{};
}

ArmInstruction ProgramText::instruction_at(std::uint32_t pointer) const {
  const auto address = without_thumb_bit(pointer);
  return decode(set_of(pointer), bytes_from(address), code_order_, address);
}

std::uint32_t ProgramText::arm_word_at(std::uint32_t address) const {
  const auto bytes = bytes_from(address);
  return bytes.size() >= 4 ? load<std::uint32_t>(bytes.data(), code_order_) : 0;
}

std::optional<std::uint32_t> ProgramText::data_at(std::uint32_t address, std::uint32_t size) const {
  const auto value = TargetReader{bytes_from(address), {WordSize::bits32, data_order_}}.unsigned_at(0, size);
  return value ? std::optional{static_cast<std::uint32_t>(*value)} : std::nullopt;
}

}  // namespace sonde::arm
