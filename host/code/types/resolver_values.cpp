// Resolver: from types to values, and from two values to one.
#include "host/code/types/resolver.hpp"

namespace sonde::types {
namespace {

bool is_null(const Value& value) { return value.is_exact(Value::Kind::number) && value.offset == 0; }

bool is_whole_elements_apart(const Value& first, const Value& second) {
  const auto size = static_cast<std::int64_t>(element_of(*first.pointee).size);
  return size != 0 && (first.offset % size - second.offset % size) % size == 0;
}

}  // namespace

Value Resolver::value_of(const DataType& type, const char* variable) {
  Value value;
  if (type.kind == DataType::Kind::integer) value = Value::any_number();
  if (type.kind == DataType::Kind::pointer) {
    const DataType& pointee = program_.types.pointee_of(type);
    value = pointee.kind == DataType::Kind::opaque
                ? Value::unknown(Untyped::untyped_pointer)
                : Value{.kind = Value::Kind::pointer, .pointee = &pointee, .variable = variable};
  }
  if (type.kind != DataType::Kind::opaque) value.declared = &type;
  return value;
}

Value Resolver::value_of(const Variable& variable) {
  const DataType& type = *variable.type;
  if (!type.has_members() && type.kind != DataType::Kind::array) return value_of(type, variable.name);
  const auto size = variable.location.piece_size != 0 ? variable.location.piece_size : type.size;
  const Member* member = program_.members.find(type, variable.location.piece_offset, size);
  return member != nullptr && member->content != nullptr ? value_of(*member->content) : Value{};
}

void Resolver::note_use(const Value& value, const DataType& as_pointer_to) {
  if (!value.is(Value::Kind::pointer) || value.pointee->fingerprint != as_pointer_to.fingerprint) return;
  const auto size = static_cast<std::int64_t>(as_pointer_to.size);
  if (size != 0 && (value.offset != 0 || value.stride != 0) && value.offset % size == 0)
    stepped_.insert(as_pointer_to.fingerprint);
}

Value Resolver::refined(const Value& tracked, const Value& declared, Where where) {
  bool keeps_tracked =
      !tracked.is(Value::Kind::unknown) || (declared.is(Value::Kind::unknown) && declared.reason == Untyped::untracked);
  if (declared.is(Value::Kind::pointer)) {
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
    keeps_tracked = is_around || is_bare || tracked.is_exact(Value::Kind::frame);
  } else if (declared.reason == Untyped::untyped_pointer && tracked.is(Value::Kind::number)) {
    keeps_tracked = is_in_global(tracked) || is_null(tracked);
  }
  Value result = keeps_tracked ? tracked : declared;
  if (declared.declared != nullptr) result.declared = declared.declared;
  return result;
}

Value Resolver::joined(const Value& first, const Value& second, bool closes_loop, Where where) {
  if (first == second) return first;
  const auto unknown = [&](Untyped reason) {
    return Value{.reason = reason, .declared = covering(first, second).declared};
  };
  if (first.is(Value::Kind::unknown) || second.is(Value::Kind::unknown)) {
    const auto reason_of = [](const Value& value) {
      return value.is(Value::Kind::unknown) ? value.reason : Untyped::untracked;
    };
    return unknown(std::max(reason_of(first), reason_of(second)));
  }
  const auto left = as_pointer(first, where);
  const auto right = as_pointer(second, where);
  // Nothing is loaded through a null pointer.
  if (is_null(first) && (right || second.is(Value::Kind::frame)))
    return second.is(Value::Kind::number) ? *right : second;
  if (is_null(second) && (left || first.is(Value::Kind::frame))) return first.is(Value::Kind::number) ? *left : first;

  const bool has_one_base = first.kind == second.kind && (!first.is(Value::Kind::pointer) ||
                                                          first.pointee->fingerprint == second.pointee->fingerprint);
  if (has_one_base) {
    if (first.offset == second.offset) return covering(first, second);
    if (first.is(Value::Kind::number) && !left && !right) {
      const bool first_leads = closes_loop || program_.as_address(first.offset) < program_.as_address(second.offset);
      return first_leads ? covering(first, second) : covering(second, first);
    }
    // A loop over an array may start just outside it.
    const Place stepped = array_place(second, 0, where);
    const Place start = array_place(first, 0, where);
    const bool is_same_array = stepped.member != nullptr && start.member != nullptr &&
                               stepped.member->path == start.member->path &&
                               (first.is(Value::Kind::pointer) || stepped.variable == start.variable);
    const bool starts_beside = closes_loop && stepped.member != nullptr &&
                               (start.member == nullptr || covering(first, second).stride <= stepped.member->size);
    if (is_same_array || starts_beside) return covering(first, second);
  }
  if (!left || !right || element_of(*left->pointee).fingerprint != element_of(*right->pointee).fingerprint ||
      !is_whole_elements_apart(*left, *right)) {
    return unknown(Untyped::paths_disagree);
  }
  Value common = covering(*left, *right);
  common.pointee = &element_of(*left->pointee);
  common.storage = DataAccess::Storage::pointer;
  return common;
}

}  // namespace sonde::types
