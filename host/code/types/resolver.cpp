#include "host/code/types/resolver.hpp"

#include <dwarf.h>

namespace sonde::types {
namespace {

bool is_null(const TrackedValue& value) { return value.is_exact(TrackedValue::Kind::number) && value.offset == 0; }

bool is_whole_elements_apart(const TrackedValue& first, const TrackedValue& second) {
  const auto size = static_cast<std::int64_t>(element_of(*first.pointee).size);
  return size != 0 && (first.offset % size - second.offset % size) % size == 0;
}

// The offset within one of a row of objects of that size.
std::uint64_t within_element(std::int64_t offset, std::uint64_t size) {
  const auto rest = offset % static_cast<std::int64_t>(size);
  return static_cast<std::uint64_t>(rest < 0 ? rest + static_cast<std::int64_t>(size) : rest);
}

TypedPlace no_place(Untyped reason) { return {.reason = reason}; }

}  // namespace

// From types to values, and from two values to one.

TrackedValue Resolver::value_of(const DataType& type, const char* variable) {
  TrackedValue value;
  if (type.kind == DataType::Kind::integer) value = TrackedValue::any_number();
  if (type.kind == DataType::Kind::pointer) {
    const DataType& pointee = program_.types.pointee_of(type);
    value = pointee.kind == DataType::Kind::opaque
                ? TrackedValue::unknown(Untyped::untyped_pointer)
                : TrackedValue{.kind = TrackedValue::Kind::pointer, .pointee = &pointee, .variable = variable};
  }
  if (type.kind != DataType::Kind::opaque) value.declared = &type;
  return value;
}

TrackedValue Resolver::value_of(const Variable& variable) {
  const DataType& type = *variable.type;
  if (!type.has_members() && type.kind != DataType::Kind::array) return value_of(type, variable.name);
  const auto size = variable.location.piece_size != 0 ? variable.location.piece_size : type.size;
  const Member* member = program_.members.find(type, variable.location.piece_offset, size);
  return member != nullptr && member->content != nullptr ? value_of(*member->content) : TrackedValue{};
}

void Resolver::note_use(const TrackedValue& value, const DataType& as_pointer_to) {
  if (!value.is(TrackedValue::Kind::pointer) || value.pointee->fingerprint != as_pointer_to.fingerprint) return;
  const auto size = static_cast<std::int64_t>(as_pointer_to.size);
  if (size != 0 && (value.offset != 0 || value.stride != 0) && value.offset % size == 0)
    stepped_.insert(as_pointer_to.fingerprint);
}

TrackedValue Resolver::refined(const TrackedValue& tracked, const TrackedValue& declared, Where where) {
  bool keeps_tracked = !tracked.is(TrackedValue::Kind::unknown) ||
                       (declared.is(TrackedValue::Kind::unknown) && declared.reason == Untyped::untracked);
  if (declared.is(TrackedValue::Kind::pointer)) {
    note_use(tracked, *declared.pointee);
    // The struct around it, or the variable that it points into, tells more. The same bytes as mere numbers tell less.
    const auto outer = as_pointer(tracked, where);
    const auto offset = outer ? static_cast<std::uint64_t>(outer->offset) : 0;
    const bool is_around = outer && outer->offset >= 0 &&
                           program_.members.holds(*outer->pointee, offset, *declared.pointee) &&
                           (outer->pointee->fingerprint != declared.pointee->fingerprint ||
                            outer->storage != DataAccess::Storage::pointer);
    const bool is_bare = outer && outer->stride == 0 && offset < outer->pointee->size &&
                         outer->pointee->has_members() && !declared.pointee->has_members();
    keeps_tracked = is_around || is_bare || tracked.is_exact(TrackedValue::Kind::frame);
  } else if (declared.reason == Untyped::untyped_pointer && tracked.is(TrackedValue::Kind::number)) {
    keeps_tracked = is_in_global(tracked) || is_null(tracked);
  }
  TrackedValue result = keeps_tracked ? tracked : declared;
  if (declared.declared != nullptr) result.declared = declared.declared;
  return result;
}

TrackedValue Resolver::joined(const TrackedValue& first, const TrackedValue& second, bool closes_loop, Where where) {
  if (first == second) return first;
  const auto unknown = [&](Untyped reason) {
    return TrackedValue{.reason = reason, .declared = covering(first, second).declared};
  };
  if (first.is(TrackedValue::Kind::unknown) || second.is(TrackedValue::Kind::unknown)) {
    const auto reason_of = [](const TrackedValue& value) {
      return value.is(TrackedValue::Kind::unknown) ? value.reason : Untyped::untracked;
    };
    return unknown(std::max(reason_of(first), reason_of(second)));
  }
  const auto left = as_pointer(first, where);
  const auto right = as_pointer(second, where);
  // Nothing is loaded through a null pointer.
  if (is_null(first) && (right || second.is(TrackedValue::Kind::frame)))
    return second.is(TrackedValue::Kind::number) ? *right : second;
  if (is_null(second) && (left || first.is(TrackedValue::Kind::frame)))
    return first.is(TrackedValue::Kind::number) ? *left : first;

  const bool has_one_base = first.kind == second.kind && (!first.is(TrackedValue::Kind::pointer) ||
                                                          first.pointee->fingerprint == second.pointee->fingerprint);
  if (has_one_base) {
    if (first.offset == second.offset) return covering(first, second);
    if (first.is(TrackedValue::Kind::number) && !left && !right) {
      const bool first_leads = closes_loop || program_.as_address(first.offset) < program_.as_address(second.offset);
      return first_leads ? covering(first, second) : covering(second, first);
    }
    // A loop over an array may start just outside it.
    const TypedPlace stepped = array_place(second, 0, where);
    const TypedPlace start = array_place(first, 0, where);
    const bool is_same_array = stepped.member != nullptr && start.member != nullptr &&
                               stepped.member->path == start.member->path &&
                               (first.is(TrackedValue::Kind::pointer) || stepped.variable == start.variable);
    const bool starts_beside = closes_loop && stepped.member != nullptr &&
                               (start.member == nullptr || covering(first, second).stride <= stepped.member->size);
    if (is_same_array || starts_beside) return covering(first, second);
  }
  if (!left || !right || element_of(*left->pointee).fingerprint != element_of(*right->pointee).fingerprint ||
      !is_whole_elements_apart(*left, *right)) {
    return unknown(Untyped::paths_disagree);
  }
  TrackedValue common = covering(*left, *right);
  common.pointee = &element_of(*left->pointee);
  common.storage = DataAccess::Storage::pointer;
  return common;
}

int TypedPlace::rank() const {
  if (type == nullptr) return 0;
  if (is_loose || member->fit == Member::Fit::part) return 1;
  if (!type->has_members()) return 2;
  return member->fit == Member::Fit::exact ? 4 : 3;
}

// From an address to a member.

std::optional<TrackedValue> Resolver::global_pointer(const TrackedValue& number) {
  const auto address = program_.as_address(number.offset);
  auto global = program_.index.global_before(address);
  if (!global) return std::nullopt;
  const DataType& type = program_.types.type_of(global->die);
  if (address - global->address >= type.size) return std::nullopt;
  return TrackedValue{.kind = TrackedValue::Kind::pointer,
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
    const TrackedValue base =
        location.number == isa::no_register ? TrackedValue::in_frame(0) : where.state.registers[location.number];
    if (!base.is_exact(TrackedValue::Kind::frame)) return std::nullopt;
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

std::optional<TrackedValue> Resolver::as_pointer(const TrackedValue& value, Where where) {
  if (value.is(TrackedValue::Kind::pointer)) return value;
  if (value.is(TrackedValue::Kind::number)) return global_pointer(value);
  auto offset = value.offset;
  const Variable* variable = value.is(TrackedValue::Kind::frame) ? stack_variable(offset, where) : nullptr;
  if (variable == nullptr) return std::nullopt;
  return TrackedValue{.kind = TrackedValue::Kind::pointer,
                      .storage = DataAccess::Storage::stack,
                      .has_index = value.has_index,
                      .offset = offset,
                      .stride = value.stride,
                      .pointee = variable->type,
                      .variable = variable->name};
}

TypedPlace Resolver::place_at(const TrackedValue& pointer, std::uint64_t offset, std::uint64_t size) {
  const DataType& type = element_of(*pointer.pointee);
  if (type.kind == DataType::Kind::opaque) return no_place(Untyped::untyped_pointer);
  if (&type != pointer.pointee) offset %= type.size;
  TypedPlace place{&type, program_.members.find(type, offset, size), {}, pointer.storage, pointer.variable};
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

TypedPlace Resolver::place_within(const TrackedValue& pointer, std::uint64_t size) {
  const auto offset = static_cast<std::uint64_t>(pointer.offset);
  const bool is_inside = pointer.offset >= 0 && (offset < pointer.pointee->size || open_end_of(*pointer.pointee));
  return is_inside ? place_at(pointer, offset, size) : no_place(Untyped::misfit);
}

TypedPlace Resolver::place_in_element(const TrackedValue& pointer, std::uint64_t size) {
  if (pointer.pointee->size == 0 || pointer.storage != DataAccess::Storage::pointer) return no_place(Untyped::misfit);
  return place_at(pointer, within_element(pointer.offset, pointer.pointee->size), size);
}

TypedPlace Resolver::array_place(const TrackedValue& address, std::uint64_t size, Where where) {
  const auto pointer = as_pointer(address, where);
  TypedPlace place = pointer ? place_within(*pointer, size) : TypedPlace{};
  if (place.type == nullptr || (!place.member->in_array && place.type == pointer->pointee))
    return no_place(Untyped::misfit);
  place.is_first_element = static_cast<std::uint64_t>(pointer->offset) - place.member->offset < place.member->size;
  return place;
}

// The constant part of array[i - k] lies before the array, and perhaps in another.
TypedPlace Resolver::indexed_array(const TrackedValue& address, std::uint64_t size, Where where) {
  constexpr std::uint64_t most_elements_before = 64;
  const TypedPlace around = array_place(address, size, where);
  if (!address.has_index || (around.type != nullptr && around.is_first_element)) return around;
  for (std::uint64_t before = 1; before <= most_elements_before; ++before) {
    const auto distance = static_cast<std::int64_t>(before * address.stride);
    const TypedPlace later = array_place(shifted(address, distance, program_.word_bytes), size, where);
    const bool suits = later.rank() >= 2 && later.member->fit != Member::Fit::span && later.is_first_element;
    if (!suits || (later.member == around.member && later.variable == around.variable)) continue;
    if (around.rank() >= 2) return no_place(Untyped::ambiguous_index);
    return before == 1 ? later : no_place(Untyped::ambiguous_index);
  }
  return around;
}

// For an address that is known but for a multiple of its stride.
TypedPlace Resolver::strided_place(const TrackedValue& address, std::uint64_t size, Where where) {
  const bool is_row = address.is(TrackedValue::Kind::pointer) && address.storage == DataAccess::Storage::pointer;
  if (!is_row || address.pointee->size == 0) return indexed_array(address, size, where);
  const DataType& element = *address.pointee;
  const auto open_end = open_end_of(element);
  const bool is_in_open_end = open_end && address.offset >= static_cast<std::int64_t>(*open_end) && address.has_index;
  if (!is_in_open_end && address.stride % element.size == 0) {
    stepped_.insert(element.fingerprint);
    return place_in_element(address, size);
  }
  if (const TypedPlace inside = array_place(address, size, where); inside.type != nullptr)
    return indexed_array(address, size, where);

  // An index that was multiplied in steps shows only a factor of the element's size. A count of bytes shows none.
  const bool is_stepped = !element.has_members() || stepped_.contains(element.fingerprint);
  TypedPlace in_row;
  if (element.size % address.stride == 0 && (is_stepped || address.stride >= 4)) {
    in_row = is_stepped ? place_in_element(address, size) : place_within(address, size);
  }
  const TypedPlace after = indexed_array(address, size, where);
  if (in_row.rank() < 2)
    return after.type != nullptr || in_row.type != nullptr ? after : no_place(Untyped::ambiguous_index);
  return after.type == nullptr ? in_row : no_place(Untyped::ambiguous_index);
}

TypedPlace Resolver::place_of(const TrackedValue& address, std::uint64_t size, Where where) {
  const bool is_number = address.is(TrackedValue::Kind::number);
  if (address.is(TrackedValue::Kind::unknown)) return no_place(address.reason);
  if (address.is(TrackedValue::Kind::thread)) return no_place(Untyped::thread_local_storage);
  if (!is_number && !address.is(TrackedValue::Kind::pointer) && !address.is(TrackedValue::Kind::frame)) return {};
  const TypedPlace strided = address.stride != 0 ? strided_place(address, size, where) : TypedPlace{};
  if (strided.type != nullptr) return strided;
  const auto pointer = as_pointer(address, where);
  if (!pointer && !is_number) return no_place(Untyped::stack_temporary);
  if (!pointer) {
    const bool is_in_file = program_.image.region_of(program_.as_address(address.offset)) != ProgramImage::Region::none;
    return no_place(is_in_file ? Untyped::unnamed_global : Untyped::untracked);
  }
  if (address.stride != 0) return strided;
  const TypedPlace place = place_within(*pointer, size);
  const DataType& type = *pointer->pointee;
  const bool may_step = !type.has_members() || stepped_.contains(type.fingerprint);
  return place.type == nullptr && may_step ? place_in_element(*pointer, size) : place;
}

}  // namespace sonde::types
