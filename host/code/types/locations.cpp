#include "host/code/types/locations.hpp"

#include <span>

#include <dwarf.h>

namespace sonde::types {
namespace {

using Operations = std::span<const Dwarf_Op>;

std::optional<Location> register_location(const Dwarf_Op& operation) {
  if (operation.atom >= DW_OP_reg0 && operation.atom <= DW_OP_reg31) {
    return Location{.number = static_cast<isa::Register>(operation.atom - DW_OP_reg0)};
  }
  if (operation.atom < DW_OP_breg0 || operation.atom > DW_OP_breg31) return std::nullopt;
  return Location{Location::Kind::in_memory, static_cast<isa::Register>(operation.atom - DW_OP_breg0),
                  static_cast<std::int64_t>(operation.number)};
}

// GCC measures from the CFA, and Clang from a register.
std::optional<Location> from_frame_base(Dwarf_Die& function, std::uint64_t offset) {
  Dwarf_Attribute attribute{};
  Dwarf_Op* base = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(&function, DW_AT_frame_base, &attribute), &base, &count) != 0 || count != 1)
    return {};
  auto location = base->atom == DW_OP_call_frame_cfa ? Location{} : register_location(*base);
  if (!location) return std::nullopt;
  location->kind = Location::Kind::in_memory;
  location->offset = static_cast<std::int64_t>(static_cast<std::uint64_t>(location->offset) + offset);
  return location;
}

std::optional<Location> simple_location(Operations operations, Dwarf_Die& function) {
  if (operations.empty()) return std::nullopt;
  if (operations.size() == 1 && operations[0].atom == DW_OP_fbreg)
    return from_frame_base(function, operations[0].number);
  auto location = register_location(operations[0]);
  if (operations.size() == 1 || !location) return location;
  if (operations.size() != 2 || operations[1].atom != DW_OP_stack_value) return std::nullopt;
  location->kind = location->offset == 0 ? Location::Kind::in_register : Location::Kind::register_plus;
  return location;
}

std::vector<Location> pieces_of(Operations operations, Dwarf_Die& function) {
  std::vector<Location> pieces;
  std::uint64_t piece_offset = 0;
  std::size_t first = 0;
  for (std::size_t at = 0; at <= operations.size(); ++at) {
    if (at < operations.size() && operations[at].atom == DW_OP_bit_piece) break;
    if (at < operations.size() && operations[at].atom != DW_OP_piece) continue;
    const std::uint64_t size = at < operations.size() ? operations[at].number : 0;
    if (auto piece = simple_location(operations.subspan(first, at - first), function)) {
      piece->piece_offset = piece_offset;
      piece->piece_size = size;
      if (piece_offset <= UINT32_MAX && size <= UINT32_MAX) pieces.push_back(*piece);
    }
    piece_offset += size;
    first = at + 1;
  }
  return pieces;
}

}  // namespace

std::vector<Location> locations_of(Dwarf_Die& variable, Dwarf_Die& function) {
  std::vector<Location> all;
  Dwarf_Attribute attribute{};
  if (dwarf_attr(&variable, DW_AT_location, &attribute) == nullptr) return all;
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  for (std::ptrdiff_t at = 0;
       (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &operations, &count)) > 0;) {
    for (Location piece : pieces_of({operations, count}, function)) {
      piece.is_listed = end != static_cast<Dwarf_Addr>(-1);
      piece.start = start;
      piece.end = end;
      all.push_back(piece);
    }
  }
  return all;
}

}  // namespace sonde::types
