#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

namespace sonde {

// Folds one more number into a hash.
constexpr std::uint64_t hash_step(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

// Numbers distinct values from 0, in the order in which they first come. A known value is not copied.
template <class Value, class Map = std::map<Value, std::uint32_t>>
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
  Map numbers_;
};

template <class Value, class Hash>
using HashInterner = Interner<Value, std::unordered_map<Value, std::uint32_t, Hash>>;

}  // namespace sonde
