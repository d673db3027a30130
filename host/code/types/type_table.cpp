#include "host/code/types/type_table.hpp"

#include <dwarf.h>
#include <fmt/core.h>
#include <xxhash.h>

namespace sonde::types {
namespace {

using TypeKind = DataType::Kind;

bool is_qualifier(int tag) {
  return tag == DW_TAG_const_type || tag == DW_TAG_volatile_type || tag == DW_TAG_restrict_type ||
         tag == DW_TAG_atomic_type;
}

std::string_view keyword_of(int tag) {
  switch (tag) {
    case DW_TAG_structure_type:
      return "struct ";
    case DW_TAG_class_type:
      return "class ";
    case DW_TAG_union_type:
      return "union ";
    case DW_TAG_enumeration_type:
      return "enum ";
    default:
      return "";
  }
}

constexpr std::string_view nameless = "{...}";

// 0 if it is not a constant, or not given.
std::uint64_t element_count(Dwarf_Die& range) {
  if (const auto count = number_attribute(range, DW_AT_count)) return *count;
  const auto last = number_attribute(range, DW_AT_upper_bound);
  return last && *last != UINT32_MAX ? *last + 1 : 0;
}

// Nothing for a virtual base, whose place is computed.
std::optional<std::uint64_t> member_offset(Dwarf_Die& member) {
  Dwarf_Attribute location{};
  if (dwarf_attr(&member, DW_AT_data_member_location, &location) == nullptr) return 0;
  if (const auto offset = number_attribute(member, DW_AT_data_member_location)) return offset;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation(&location, &operations, &count) != 0 || count != 1) return std::nullopt;
  return operations->atom == DW_OP_plus_uconst ? std::optional{operations->number} : std::nullopt;
}

}  // namespace

const DataType& TypeTable::type_of(Dwarf_Die& holder, std::size_t depth) {
  auto die = die_attribute(holder, DW_AT_type);
  return die ? read(*die, depth + 1) : nothing_;
}

const DataType& TypeTable::pointee_of(const DataType& pointer) {
  const auto found = pointers_.find(&pointer);
  return found != pointers_.end() ? type_of(found->second) : nothing_;
}

const DataType& TypeTable::read(Dwarf_Die& die, std::size_t depth) {
  if (depth > deepest_nesting) return nothing_;
  // Until it is read it is nothing, so that a type which holds itself ends.
  const auto [known, is_new] = by_die_.try_emplace(die.addr, &nothing_);
  const DataType*& type = known->second;
  if (is_new) type = &read_new(die, depth);
  return *type;
}

const DataType& TypeTable::read_new(Dwarf_Die& die, std::size_t depth) {
  const int tag = dwarf_tag(&die);
  if (is_qualifier(tag)) return type_of(die, depth);
  DataType type{.name = name_of(die), .size = number_attribute(die, DW_AT_byte_size).value_or(0), .members = {}};
  switch (tag) {
    case DW_TAG_typedef:
      return read_alias(die, depth);
    case DW_TAG_array_type:
      return read_array(die, depth);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
      return read_record(die, depth);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
      type.kind = TypeKind::pointer;
      type.size = abi_.word_bytes();
      return *pointers_.emplace(&keep(std::move(type)), die).first->first;
    case DW_TAG_ptr_to_member_type: {
      auto member = die_attribute(die, DW_AT_type);
      const bool is_function = member && dwarf_tag(&*member) == DW_TAG_subroutine_type;
      return keep({TypeKind::integer, "pointer to member", abi_.word_bytes() * (is_function ? 2 : 1), nullptr, {}});
    }
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type: {
      const auto encoding = number_attribute(die, DW_AT_encoding).value_or(0);
      const bool is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
      if (type.size != 0) type.kind = is_float ? TypeKind::floating : TypeKind::integer;
      return keep(std::move(type));
    }
    default:
      return keep(std::move(type));
  }
}

// A struct that has a name keeps it, so that its samples are not divided among its aliases.
const DataType& TypeTable::read_alias(Dwarf_Die& die, std::size_t depth) {
  const DataType& original = type_of(die, depth);
  const bool is_named_record = original.has_members() && !original.name.ends_with(nameless);
  if (is_named_record || original.kind == TypeKind::opaque) return original;
  DataType alias = original;
  alias.name = name_of(die);
  const DataType& kept = keep(std::move(alias));
  if (const auto pointer = pointers_.find(&original); pointer != pointers_.end()) {
    pointers_.emplace(&kept, Dwarf_Die{pointer->second});
  }
  return kept;
}

const DataType& TypeTable::read_array(Dwarf_Die& die, std::size_t depth) {
  std::vector<std::uint64_t> counts;
  walk_below(die, [&](Dwarf_Die& range, std::size_t) {
    if (dwarf_tag(&range) == DW_TAG_subrange_type) counts.push_back(element_count(range));
    return false;
  });
  if (counts.empty()) counts.push_back(0);
  const DataType* type = &type_of(die, depth);
  const std::string element_name = type->name;
  std::string bounds;
  std::ranges::reverse(counts);
  for (const auto count : counts) {
    if (type->size == 0 || count > largest_type / type->size || ++depth > deepest_nesting) return nothing_;
    bounds.insert(0, count != 0 ? fmt::format("[{}]", count) : "[]");
    type = &keep({TypeKind::array, element_name + bounds, count * type->size, type, {}});
  }
  return *type;
}

const DataType& TypeTable::read_record(Dwarf_Die& die, std::size_t depth) {
  const auto size = number_attribute(die, DW_AT_byte_size);
  if (!size) {
    auto definition = index_.definition_of(die);
    return definition ? read(*definition, depth + 1) : keep({.name = name_of(die), .members = {}});
  }
  const auto kind = dwarf_tag(&die) == DW_TAG_union_type ? TypeKind::union_ : TypeKind::structure;
  DataType record{kind, name_of(die), *size, nullptr, {}};
  walk_below(die, [&](Dwarf_Die& child, std::size_t) {
    auto member = read_member(child, depth);
    if (member && member->offset <= *size && member->size <= *size - member->offset) {
      record.members.push_back(std::move(*member));
    }
    return false;
  });
  std::ranges::stable_sort(record.members, {}, &DataMember::offset);
  return keep(std::move(record));
}

std::optional<DataMember> TypeTable::read_member(Dwarf_Die& die, std::size_t depth) {
  const int tag = dwarf_tag(&die);
  const bool is_static = dwarf_hasattr(&die, DW_AT_declaration) != 0;
  const auto offset =
      (tag == DW_TAG_member || tag == DW_TAG_inheritance) && !is_static ? member_offset(die) : std::nullopt;
  if (!offset || *offset > largest_type) return std::nullopt;
  const DataType& type = type_of(die, depth);
  // An empty class shares its place with others.
  if (type.has_members() && type.members.empty()) return std::nullopt;
  const char* name = text_attribute(die, DW_AT_name);
  DataMember member{name != nullptr ? name : "", &type, *offset, type.size};

  const auto bits = number_attribute(die, DW_AT_bit_size).value_or(0);
  if (bits == 0) return member;
  if (bits > 128) return std::nullopt;
  auto first_bit = 8 * *offset + number_attribute(die, DW_AT_data_bit_offset).value_or(0);
  // Before DWARF 5, bits are counted from the most significant one of a unit of storage.
  if (const auto from_top = number_attribute(die, DW_AT_bit_offset)) {
    const auto unit_bits = 8 * number_attribute(die, DW_AT_byte_size).value_or(type.size);
    first_bit += abi_.byte_order == std::endian::big ? *from_top : unit_bits - *from_top - bits;
  }
  member.offset = first_bit / 8;
  member.bit_offset = static_cast<std::uint32_t>(first_bit % 8);
  member.bit_size = static_cast<std::uint32_t>(bits);
  member.size = (member.bit_offset + bits + 7) / 8;
  return member;
}

// It reads no members, so naming a pointer does not read what that points to.
std::string TypeTable::name_of(std::optional<Dwarf_Die> die, std::size_t depth) const {
  if (!die || depth > deepest_nesting) return "void";
  const int tag = dwarf_tag(&*die);
  const auto inner = [&] { return name_of(die_attribute(*die, DW_AT_type), depth + 1); };
  if (is_qualifier(tag)) return inner();
  if (tag == DW_TAG_subroutine_type) return "function";
  if (tag == DW_TAG_array_type) return inner() + "[]";
  if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) {
    const auto name = inner();
    return name + (name.ends_with('*') ? "" : " ") + (tag == DW_TAG_pointer_type ? '*' : '&');
  }
  auto named = die_attribute(*die, DW_AT_signature).value_or(*die);
  const auto name = index_.full_name(named);
  return fmt::format("{}{}", keyword_of(tag), name.empty() ? nameless : name);
}

const DataType& TypeTable::keep(DataType type) {
  if (type.size > largest_type) return nothing_;
  std::string identity = fmt::format("{} {} {}", static_cast<int>(type.kind), type.size, type.name);
  if (type.element != nullptr) identity += fmt::format(" of {}", type.element->fingerprint);
  // A member's type may be spelled otherwise in another unit.
  for (const DataMember& member : type.members) {
    identity +=
        fmt::format(";{} {} {} {} {}", member.name, member.offset, member.size, member.bit_offset, member.bit_size);
  }
  type.fingerprint = XXH64(identity.data(), identity.size(), 0);
  return types_.emplace_back(std::move(type));
}

}  // namespace sonde::types
