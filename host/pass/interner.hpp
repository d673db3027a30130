#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace sonde {

// Folds one more number into a hash.
constexpr std::uint64_t hash_step(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

// Numbers distinct values from 0, in the order in which they first come. A known value is not copied.
template <class Value>
class Interner {
 public:
  std::uint32_t intern(const Value& value) {
    return numbers_.try_emplace(value, static_cast<std::uint32_t>(numbers_.size())).first->second;
  }

  // The values by their numbers. Leaves the interner empty.
  std::vector<Value> take() {
    std::vector<Value> values(numbers_.size());
    while (!numbers_.empty()) {
      auto node = numbers_.extract(numbers_.begin());
      values[node.mapped()] = std::move(node.key());
    }
    return values;
  }

 private:
  std::map<Value, std::uint32_t> numbers_;
};

// The same for values that come often. Its table is flat, since a node for each costs a cache miss for each frame.
template <class Value, class Hash>
class HashInterner {
 public:
  std::uint32_t intern(const Value& value) {
    if (2 * values_.size() >= slots_.size()) grow();
    const auto hash = static_cast<std::uint32_t>(hash_step(0, Hash{}(value)));
    Slot& slot = find(hash, [&](const Slot& held) { return held.hash == hash && values_[held.number] == value; });
    if (slot.number == vacant) {
      values_.push_back(value);
      slot = {hash, static_cast<std::uint32_t>(values_.size() - 1)};
    }
    return slot.number;
  }

  std::vector<Value> take() {
    slots_ = {};
    return std::exchange(values_, {});
  }

 private:
  static constexpr std::uint32_t vacant = UINT32_MAX;
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t number = vacant;
  };

  // The first slot on the way that matches, or is vacant.
  Slot& find(std::uint32_t hash, auto matches) {
    for (std::size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.number == vacant || matches(slot)) return slot;
    }
  }

  void grow() {
    const auto old = std::exchange(slots_, std::vector<Slot>(std::max<std::size_t>(2 * slots_.size(), 64)));
    for (const Slot& slot : old) {
      if (slot.number != vacant) find(slot.hash, [](const Slot&) { return false; }) = slot;
    }
  }

  std::vector<Slot> slots_;  // A power of two, and at most half full.
  std::vector<Value> values_;
};

}  // namespace sonde
