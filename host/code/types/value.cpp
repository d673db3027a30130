#include "host/code/types/value.hpp"

#include <algorithm>
#include <numeric>

namespace sonde::types {
namespace {

using ValueKind = TrackedValue::Kind;

constexpr std::uint64_t widest_stride = std::uint64_t{1} << 30;

std::uint64_t magnitude(std::int64_t number) {
  return number < 0 ? 0 - static_cast<std::uint64_t>(number) : static_cast<std::uint64_t>(number);
}

bool is_address(const TrackedValue& value) {
  return value.is(ValueKind::pointer) || value.is(ValueKind::frame) || value.is(ValueKind::thread);
}

TrackedValue no_more_than(const TrackedValue& value) {
  return value.is(ValueKind::unknown) ? TrackedValue::unknown(value.reason) : TrackedValue{};
}

// A pointer that moves by whole elements keeps its type, as a number does that is not promoted.
bool keeps_declared_type(const TrackedValue& value, std::uint64_t step) {
  if (value.declared == nullptr) return false;
  if (value.is(ValueKind::number)) return value.declared->kind == DataType::Kind::integer && value.declared->size >= 4;
  return value.is(ValueKind::pointer) && value.pointee->size != 0 && step % value.pointee->size == 0;
}

}  // namespace

TrackedValue shifted(TrackedValue value, std::int64_t distance, std::size_t word_bytes) {
  if (distance == 0) return value;
  if (value.is(ValueKind::distance)) return {.kind = ValueKind::distance};
  if (!is_address(value) && !value.is(ValueKind::number)) return no_more_than(value);
  value.offset =
      sign_extend(static_cast<std::uint64_t>(value.offset) + static_cast<std::uint64_t>(distance), word_bytes);
  if (!keeps_declared_type(value, magnitude(distance))) value.declared = nullptr;
  return value;
}

TrackedValue scaled(const TrackedValue& value, std::int64_t factor, std::size_t word_bytes) {
  if (factor == 1) return value;
  const bool is_number = value.is(ValueKind::number);
  // The negative of an address leads from it to another.
  if (factor == -1 && !is_number) return {.kind = ValueKind::distance};
  if (factor == 0 || magnitude(factor) > widest_stride) return TrackedValue::any_number();
  TrackedValue known = is_number ? value : TrackedValue::any_number();
  // Compilers fold a member's offset into an index, but what is taken from an index is the index's own.
  if (known.has_index && known.offset < 0 && known.stride == 1 && factor != -1) known.offset = 0;
  const auto product = static_cast<std::uint64_t>(known.offset) * static_cast<std::uint64_t>(factor);
  const auto stride = known.stride * magnitude(factor);
  if (stride > widest_stride) return TrackedValue::any_number();
  return {.kind = ValueKind::number,
          .has_index = known.has_index,
          .offset = sign_extend(product, word_bytes),
          .stride = stride,
          .origin = known.origin,
          .multiple = static_cast<std::int32_t>(known.multiple * factor)};
}

TrackedValue sum_of(const TrackedValue& left, const TrackedValue& right, std::size_t word_bytes) {
  if (!is_address(left) && (is_address(right) || left.is(ValueKind::number)) && right.kind != left.kind) {
    return sum_of(right, left, word_bytes);
  }
  if (is_address(right) || right.is(ValueKind::distance)) return {};
  const bool adds_number = right.is(ValueKind::number);
  if (!is_address(left) && !left.is(ValueKind::number)) {
    return left.is(ValueKind::distance) && adds_number ? TrackedValue{.kind = ValueKind::distance} : no_more_than(left);
  }
  TrackedValue sum = shifted(left, adds_number ? right.offset : 0, word_bytes);
  sum.stride = std::gcd(sum.stride, adds_number ? right.stride : 1);
  if (!adds_number || right.stride != 0) {
    sum.origin = 0;
    sum.multiple = 0;
  }
  const std::int64_t multiple = std::int64_t{left.multiple} + right.multiple;
  const bool is_related = left.origin == right.origin || left.is_exact(ValueKind::number);
  if (right.origin != 0 && is_related && multiple != 0 && magnitude(multiple) <= widest_stride) {
    sum.origin = right.origin;
    sum.multiple = static_cast<std::int32_t>(multiple);
    sum.stride = magnitude(multiple);
  }
  sum.has_index = sum.has_index || !adds_number || right.has_index;
  if (!sum.is(ValueKind::pointer) || !keeps_declared_type(sum, adds_number ? right.stride : 1)) sum.declared = nullptr;
  return sum;
}

TrackedValue difference_of(const TrackedValue& left, const TrackedValue& right, std::size_t word_bytes) {
  if (right.is(ValueKind::number)) {
    // As alloca does it.
    if (left.is(ValueKind::frame) && right.stride != 0) return TrackedValue::unknown(Untyped::stack_temporary);
    return sum_of(left, scaled(right, -1, word_bytes), word_bytes);
  }
  if (!is_address(right))
    return left.is(ValueKind::number) && left.stride != 0 ? TrackedValue::any_number() : TrackedValue{};
  const bool is_alike = left.kind == right.kind &&
                        (!left.is(ValueKind::pointer) || left.pointee->fingerprint == right.pointee->fingerprint);
  if (!is_alike) return {.kind = ValueKind::distance};
  const auto elements = left.is(ValueKind::pointer) ? std::min(left.pointee->size, widest_stride) : 0;
  const auto bytes = static_cast<std::uint64_t>(left.offset) - static_cast<std::uint64_t>(right.offset);
  return {.kind = ValueKind::number,
          .has_index = elements != 0 || left.has_index || right.has_index,
          .offset = sign_extend(bytes, word_bytes),
          .stride = std::gcd(elements, std::gcd(left.stride, right.stride))};
}

TrackedValue covering(TrackedValue first, const TrackedValue& second) {
  // A constant has whatever type the other has.
  const auto is_constant = [](const TrackedValue& value) {
    return value.is_exact(ValueKind::number) && value.declared == nullptr;
  };
  const bool is_declared_alike = first.declared != nullptr && second.declared != nullptr &&
                                 first.declared->fingerprint == second.declared->fingerprint;
  if (!is_declared_alike && !is_constant(second)) first.declared = is_constant(first) ? second.declared : nullptr;
  if (first.origin != second.origin || first.multiple != second.multiple || first.offset != second.offset) {
    first.origin = 0;
    first.multiple = 0;
  }
  first.has_index = first.has_index || second.has_index;
  const auto gap = magnitude(
      static_cast<std::int64_t>(static_cast<std::uint64_t>(first.offset) - static_cast<std::uint64_t>(second.offset)));
  first.stride = std::gcd(gap, std::gcd(first.stride, second.stride));
  if (first.stride > widest_stride) first.stride = 1;
  if (first.variable != second.variable) {
    first.variable = nullptr;
    first.storage = DataAccess::Storage::pointer;
  }
  return first;
}

const State::Slot* State::slot_at(std::int64_t offset) const {
  const auto found = std::ranges::lower_bound(slots, offset, {}, &Slot::offset);
  return found != slots.end() && found->offset == offset ? &*found : nullptr;
}

void State::store(const Slot& slot) {
  std::erase_if(slots, [&](const Slot& old) {
    const auto after = static_cast<std::uint64_t>(old.offset) - static_cast<std::uint64_t>(slot.offset);
    return after < slot.size || 0 - after < old.size;
  });
  if (slot.value == TrackedValue{} || slot.size == 0 || slots.size() == most_slots) return;
  slots.insert(std::ranges::lower_bound(slots, slot.offset, {}, &Slot::offset), slot);
}

}  // namespace sonde::types
