#include "host/code/isa/powerpc/tables.hpp"

#include "common/abi/cursor.hpp"

namespace sonde::isa::powerpc {

// glibc also aborts with a word of zeros, so the table must end where the function does.
bool is_traceback_table(ByteView rest, TargetAbi abi) {
  Cursor table{rest, abi.byte_order};
  if (abi.word_size != WordSize::bits64 || table.u32() != 0) return false;
  const auto fixed = table.take(8);
  if (!table.ok() || fixed[0] != 0) return false;  // The version.

  if (fixed[6] != 0 || fixed[7] > 1) table.take(4);                        // The kinds of the parameters.
  if ((fixed[2] & 0x20) != 0) table.take(4);                               // The length of the code.
  if ((fixed[3] & 0x80) != 0) table.take(4);                               // An interrupt handler's mask.
  if ((fixed[2] & 0x08) != 0) table.take(std::uint64_t{table.u32()} * 4);  // Controlled storage.
  if ((fixed[3] & 0x40) != 0) table.take(table.u16());                     // The name.
  if ((fixed[3] & 0x20) != 0) table.take(1);                               // The register of alloca.
  return table.ok() && table.rest().size() < 4;
}

std::vector<std::uint64_t> jump_table_targets(const TargetReader& function, std::size_t start, std::uint64_t address) {
  std::vector<std::uint64_t> targets;
  if (function.abi().word_size != WordSize::bits64) return targets;
  std::uint64_t end = function.bytes().size();
  for (std::uint64_t at = start; at + 4 <= end; at += 4) {
    const auto distance = sign_extend(function.unsigned_at(at, 4).value_or(0), 4);
    const std::uint64_t place = start + static_cast<std::uint64_t>(distance);
    // A case may lie in the function's cold part. No instruction reads as a small positive number, and only a rare
    // floating-point one, all in f31, as a small negative one.
    const bool is_near = distance > -(1 << 21) && distance < (1 << 26);
    if (!is_near || distance % 4 != 0 || (place >= start && place <= at)) break;
    if (distance > 0 && place < end) end = place;
    targets.push_back(address + place);
  }
  return targets;
}

}  // namespace sonde::isa::powerpc
