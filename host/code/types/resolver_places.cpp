// Resolver: from an address to a member.
#include <dwarf.h>

#include "host/code/types/resolver.hpp"

namespace sonde::types {
namespace {

// The offset within one of a row of objects of that size.
std::uint64_t within_element(std::int64_t offset, std::uint64_t size) {
  const auto rest = offset % static_cast<std::int64_t>(size);
  return static_cast<std::uint64_t>(rest < 0 ? rest + static_cast<std::int64_t>(size) : rest);
}

Place no_place(Untyped reason) { return {.reason = reason}; }

}  // namespace

int Place::rank() const {
  if (type == nullptr) return 0;
  if (is_loose || member->fit == Member::Fit::part) return 1;
  if (!type->has_members()) return 2;
  return member->fit == Member::Fit::exact ? 4 : 3;
}

std::optional<Value> Resolver::global_pointer(const Value& number) {
  const auto address = program_.as_address(number.offset);
  auto global = program_.index.global_before(address);
  if (!global) return std::nullopt;
  const DataType& type = program_.types.type_of(global->die);
  if (address - global->address >= type.size) return std::nullopt;
  return Value{.kind = Value::Kind::pointer,
               .storage = DataAccess::Storage::global,
               .has_index = number.has_index,
               .offset = static_cast<std::int64_t>(address - global->address),
               .stride = number.stride,
               .pointee = &type,
               .variable = text_attribute(global->die, DW_AT_name)};
}

// Leaves `offset` relative to the variable's start.
const Variable* Resolver::stack_variable(std::int64_t& offset, Where where) const {
  const auto offset_in = [&](const Variable& variable) -> std::optional<std::int64_t> {
    const Location& location = variable.location;
    if (location.kind != Location::Kind::in_memory) return std::nullopt;
    const Value base =
        location.number == isa::no_register ? Value::in_frame(0) : where.state.registers[location.number];
    if (!base.is_exact(Value::Kind::frame)) return std::nullopt;
    const auto within = static_cast<std::uint64_t>(offset) - static_cast<std::uint64_t>(base.offset) -
                        static_cast<std::uint64_t>(location.offset);
    if (within >= (location.piece_size != 0 ? location.piece_size : variable.type->size)) return std::nullopt;
    return static_cast<std::int64_t>(within + location.piece_offset);
  };
  // A local may be said to lie in a member of a struct whose value it shares, so the struct wins.
  const auto weight = [&](FunctionFacts::Fact fact) {
    return std::tuple{!facts_[fact].location.is_listed, fact.is_in_scope, facts_[fact].type->size};
  };
  const FunctionFacts::Fact* chosen = nullptr;
  for (const auto facts : {facts_.at(where.item), facts_.throughout()}) {
    for (const auto& fact : facts) {
      if (offset_in(facts_[fact]) && (chosen == nullptr || weight(fact) >= weight(*chosen))) chosen = &fact;
    }
  }
  const Variable* best = chosen != nullptr ? &facts_[*chosen] : nullptr;
  if (best != nullptr) offset = offset_in(*best).value_or(0);
  return best;
}

std::optional<Value> Resolver::as_pointer(const Value& value, Where where) {
  if (value.is(Value::Kind::pointer)) return value;
  if (value.is(Value::Kind::number)) return global_pointer(value);
  auto offset = value.offset;
  const Variable* variable = value.is(Value::Kind::frame) ? stack_variable(offset, where) : nullptr;
  if (variable == nullptr) return std::nullopt;
  return Value{.kind = Value::Kind::pointer,
               .storage = DataAccess::Storage::stack,
               .has_index = value.has_index,
               .offset = offset,
               .stride = value.stride,
               .pointee = variable->type,
               .variable = variable->name};
}

Place Resolver::place_at(const Value& pointer, std::uint64_t offset, std::uint64_t size) {
  const DataType& type = element_of(*pointer.pointee);
  if (type.kind == DataType::Kind::opaque) return no_place(Untyped::untyped_pointer);
  if (&type != pointer.pointee) offset %= type.size;
  Place place{&type, program_.members.find(type, offset, size), {}, pointer.storage, pointer.variable};
  // Several elements at once, as when copying.
  const bool is_row = &type != pointer.pointee || pointer.storage == DataAccess::Storage::pointer;
  if (place.member == nullptr && is_row && offset == 0 && type.size != 0 && size > type.size && size % type.size == 0) {
    place.member = program_.members.find(type, 0, type.size);
    place.is_loose = true;
    // A pointer to a struct is more often cast to a larger one.
    if (type.has_members() && &type == pointer.pointee && !stepped_.contains(type.fingerprint)) place.member = nullptr;
  }
  return place.member != nullptr ? place : no_place(Untyped::misfit);
}

Place Resolver::place_within(const Value& pointer, std::uint64_t size) {
  const auto offset = static_cast<std::uint64_t>(pointer.offset);
  const bool is_inside = pointer.offset >= 0 && (offset < pointer.pointee->size || open_end_of(*pointer.pointee));
  return is_inside ? place_at(pointer, offset, size) : no_place(Untyped::misfit);
}

Place Resolver::place_in_element(const Value& pointer, std::uint64_t size) {
  if (pointer.pointee->size == 0 || pointer.storage != DataAccess::Storage::pointer) return no_place(Untyped::misfit);
  return place_at(pointer, within_element(pointer.offset, pointer.pointee->size), size);
}

Place Resolver::array_place(const Value& address, std::uint64_t size, Where where) {
  const auto pointer = as_pointer(address, where);
  Place place = pointer ? place_within(*pointer, size) : Place{};
  if (place.type == nullptr || (!place.member->in_array && place.type == pointer->pointee))
    return no_place(Untyped::misfit);
  place.is_first_element = static_cast<std::uint64_t>(pointer->offset) - place.member->offset < place.member->size;
  return place;
}

// The constant part of array[i - k] lies before the array, and perhaps in another.
Place Resolver::indexed_array(const Value& address, std::uint64_t size, Where where) {
  constexpr std::uint64_t most_elements_before = 64;
  const Place around = array_place(address, size, where);
  if (!address.has_index || (around.type != nullptr && around.is_first_element)) return around;
  for (std::uint64_t before = 1; before <= most_elements_before; ++before) {
    const auto distance = static_cast<std::int64_t>(before * address.stride);
    const Place later = array_place(shifted(address, distance, program_.word_bytes), size, where);
    const bool suits = later.rank() >= 2 && later.member->fit != Member::Fit::span && later.is_first_element;
    if (!suits || (later.member == around.member && later.variable == around.variable)) continue;
    if (around.rank() >= 2) return no_place(Untyped::ambiguous_index);
    return before == 1 ? later : no_place(Untyped::ambiguous_index);
  }
  return around;
}

// For an address that is known but for a multiple of its stride.
Place Resolver::strided_place(const Value& address, std::uint64_t size, Where where) {
  const bool is_row = address.is(Value::Kind::pointer) && address.storage == DataAccess::Storage::pointer;
  if (!is_row || address.pointee->size == 0) return indexed_array(address, size, where);
  const DataType& element = *address.pointee;
  const auto open_end = open_end_of(element);
  const bool is_in_open_end = open_end && address.offset >= static_cast<std::int64_t>(*open_end) && address.has_index;
  if (!is_in_open_end && address.stride % element.size == 0) {
    stepped_.insert(element.fingerprint);
    return place_in_element(address, size);
  }
  if (const Place inside = array_place(address, size, where); inside.type != nullptr)
    return indexed_array(address, size, where);

  // An index that was multiplied in steps shows only a factor of the element's size. A count of bytes shows none.
  const bool is_stepped = !element.has_members() || stepped_.contains(element.fingerprint);
  Place in_row;
  if (element.size % address.stride == 0 && (is_stepped || address.stride >= 4)) {
    in_row = is_stepped ? place_in_element(address, size) : place_within(address, size);
  }
  const Place after = indexed_array(address, size, where);
  if (in_row.rank() < 2)
    return after.type != nullptr || in_row.type != nullptr ? after : no_place(Untyped::ambiguous_index);
  return after.type == nullptr ? in_row : no_place(Untyped::ambiguous_index);
}

Place Resolver::place_of(const Value& address, std::uint64_t size, Where where) {
  const bool is_number = address.is(Value::Kind::number);
  if (address.is(Value::Kind::unknown)) return no_place(address.reason);
  if (address.is(Value::Kind::thread)) return no_place(Untyped::thread_local_storage);
  if (!is_number && !address.is(Value::Kind::pointer) && !address.is(Value::Kind::frame)) return {};
  const Place strided = address.stride != 0 ? strided_place(address, size, where) : Place{};
  if (strided.type != nullptr) return strided;
  const auto pointer = as_pointer(address, where);
  if (!pointer && !is_number) return no_place(Untyped::stack_temporary);
  if (!pointer) {
    const bool is_in_file = program_.image.region_of(program_.as_address(address.offset)) != ProgramImage::Region::none;
    return no_place(is_in_file ? Untyped::unnamed_global : Untyped::untracked);
  }
  if (address.stride != 0) return strided;
  const Place place = place_within(*pointer, size);
  const DataType& type = *pointer->pointee;
  const bool may_step = !type.has_members() || stepped_.contains(type.fingerprint);
  return place.type == nullptr && may_step ? place_in_element(*pointer, size) : place;
}

}  // namespace sonde::types
