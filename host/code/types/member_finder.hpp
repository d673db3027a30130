#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "host/code/types/data_access.hpp"

namespace sonde::types {

// The member that an access touches.
struct Member {
  // How well the access suits it, from worst to best.
  enum class Fit : std::uint8_t {
    part,     // It is narrower than a number or a pointer, for no reason that the CPU gives.
    span,     // It covers several members or elements.
    several,  // It suits several members of a union, or bit-fields.
    exact,
  };

  std::string path;  // As in DataAccess.
  std::string type_name;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  Fit fit = Fit::exact;
  bool in_array = false;
  const DataType* content = nullptr;  // The number or pointer that is moved whole, if only one kind can be.
};

// What an array finally holds. Any other type is its own.
const DataType& element_of(const DataType& type);
// Where the array starts that may run past the type's end, as one of no or one element does that ends a struct.
std::optional<std::uint64_t> open_end_of(const DataType& type);

class MemberFinder {
 public:
  explicit MemberFinder(std::size_t word_bytes) : word_bytes_{word_bytes} {}

  // Null for a hole, and for what reaches outside the type. A `size` of 0 stands for an access of unknown size.
  const Member* find(const DataType& type, std::uint64_t offset, std::uint64_t size);
  // Whether `outer` holds an `inner` at that offset.
  bool holds(const DataType& outer, std::uint64_t offset, const DataType& inner);

 private:
  std::optional<Member> search(const DataType& type, std::uint64_t offset, std::uint64_t size);
  std::optional<Member> in_scalar(const DataType& type, std::uint64_t offset, std::uint64_t size) const;
  std::optional<Member> in_array(const DataType& type, std::uint64_t offset, std::uint64_t size);
  std::optional<Member> in_struct(const DataType& type, std::uint64_t offset, std::uint64_t size);
  std::optional<Member> in_union(const DataType& type, std::uint64_t offset, std::uint64_t size);
  std::optional<Member> in_member(const DataMember& member, std::uint64_t offset, std::uint64_t size);

  // Unions of unions would otherwise take exponential time.
  using Key = std::tuple<const DataType*, std::uint64_t, std::uint64_t>;
  std::map<Key, std::optional<Member>> found_;
  std::map<Key, bool> held_;
  std::size_t word_bytes_;
};

}  // namespace sonde::types
