#include "host/code/unwind/function_starts.hpp"

#include <elf.h>

#include <algorithm>
#include <map>

#include <dwarf.h>
#include <elfutils/libdw.h>

namespace sonde::unwind {
namespace {

// The size of a pointer of the entries that share a CIE, if it is relative to its own place, as linkers leave them.
// Its encoding is the last byte of the augmentation's data, since the letters that may follow R have none.
std::size_t relative_pointer_size(const Dwarf_CIE& cie, const ElfFile& program) {
  const std::string_view letters = cie.augmentation;
  const auto last = letters.find_last_of("PLR");
  if (last == std::string_view::npos || letters[last] != 'R' || cie.augmentation_data_size == 0) return 0;
  switch (cie.augmentation_data[cie.augmentation_data_size - 1] ^ DW_EH_PE_pcrel) {
    case DW_EH_PE_absptr:
      return program.abi().word_bytes();
    case DW_EH_PE_sdata4:
      return 4;
    case DW_EH_PE_sdata8:
      return 8;
    default:
      return 0;
  }
}

// What is called, and each prologue that nothing runs on into.
std::vector<std::uint64_t> arm64_starts(const ElfFile& program) {
  std::vector<std::uint64_t> starts{program.entry()};
  for (const ElfRange& range : program.code()) {
    bool follows_end = true;
    for (std::size_t at = 0; at + 4 <= range.bytes.size(); at += 4) {
      const auto word = load<std::uint32_t>(&range.bytes[at], std::endian::little);
      const bool is_call = word >> 26 == 0x25;
      const auto distance = static_cast<std::int64_t>(static_cast<std::int32_t>(word << 6) >> 4);
      if (is_call) starts.push_back(range.address + at + static_cast<std::uint64_t>(distance));
      const bool pushes_pair = (word & 0xffe003e0) == 0xa9a003e0;
      const bool lowers_stack = (word & 0xff8003ff) == 0xd10003ff;
      const bool is_landing_pad = word == 0xd503233f || word == 0xd503245f;  // PACIASP, BTI C
      if (follows_end && (pushes_pair || lowers_stack || is_landing_pad)) starts.push_back(range.address + at);
      const bool is_padding = word == 0 || word == 0xd503201f;
      const bool leaves = word >> 26 == 0x05 || (word & 0xffbffc1f) == 0xd61f0000;  // B; BR and RET
      follows_end = leaves || is_call || (follows_end && is_padding);
    }
  }
  return starts;
}

}  // namespace

FunctionStarts::FunctionStarts(const ElfFile& program, const arm::CodeMap* code_map) {
  read_eh_frame(program);
  if (code_map != nullptr) add_guesses(program, code_map->function_starts());
  if (program.machine() == EM_AARCH64) add_guesses(program, arm64_starts(program));
}

void FunctionStarts::read_eh_frame(const ElfFile& program) {
  const auto section = program.section(".eh_frame");
  Elf_Data* data = section ? elf_rawdata(elf_getscn(program.handle(), section->index), nullptr) : nullptr;
  const auto* ident = reinterpret_cast<const unsigned char*>(elf_getident(program.handle(), nullptr));
  if (data == nullptr || data->d_buf == nullptr || ident == nullptr) return;
  const std::uint64_t address_bits = program.abi().word_size == WordSize::bits32 ? UINT32_MAX : UINT64_MAX;
  std::map<Dwarf_Off, std::size_t> pointer_sizes;
  Dwarf_CFI_Entry entry{};
  for (Dwarf_Off at = 0, next = 0; dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0 && next > at; at = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      pointer_sizes[at] = relative_pointer_size(entry.cie, program);
      continue;
    }
    const auto size = pointer_sizes.find(entry.fde.CIE_pointer);
    if (size == pointer_sizes.end() || entry.fde.end < entry.fde.start) continue;
    const TargetReader fields{{entry.fde.start, entry.fde.end}, program.abi()};
    const auto offset = fields.unsigned_at(0, size->second);
    const auto length = fields.unsigned_at(size->second, size->second);
    if (!offset || !length) continue;
    const auto place = static_cast<std::uint64_t>(entry.fde.start - static_cast<const std::uint8_t*>(data->d_buf));
    const auto start = section->address + place + static_cast<std::uint64_t>(sign_extend(*offset, size->second));
    described_.push_back({start & address_bits, (start & address_bits) + *length});
  }
  std::ranges::sort(described_, {}, &Extent::start);
}

void FunctionStarts::add_guesses(const ElfFile& program, std::vector<std::uint64_t> starts) {
  for (const Extent& extent : described_) starts.push_back(extent.start);
  std::vector<Extent> code;
  for (const ElfRange& range : program.code()) code.push_back({range.address, range.address + range.bytes.size()});
  std::ranges::sort(code, {}, &Extent::start);
  std::ranges::sort(starts);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const Extent* range = find(code, starts[i]);
    const auto next = i + 1 < starts.size() ? starts[i + 1] : UINT64_MAX;
    if (range != nullptr && next != starts[i] && find(described_, starts[i]) == nullptr) {
      guessed_.push_back({starts[i], std::min(next, range->end)});
    }
  }
}

const FunctionStarts::Extent* FunctionStarts::find(const std::vector<Extent>& extents, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(extents, address, {}, &Extent::start);
  return after != extents.begin() && address < std::prev(after)->end ? &*std::prev(after) : nullptr;
}

std::optional<std::uint64_t> FunctionStarts::start_of(std::uint64_t address) const {
  const Extent* extent = find(described_, address);
  if (extent == nullptr) extent = find(guessed_, address);
  return extent != nullptr ? std::optional{extent->start} : std::nullopt;
}

}  // namespace sonde::unwind
