#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sonde {

struct DataType;

struct DataMember {
  std::string name;  // Empty for an anonymous struct or union, and for a base class.
  const DataType* type = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;        // Of a bit-field, the bytes that it touches. 0 for a flexible array.
  std::uint32_t bit_size = 0;    // 0 unless it is a bit-field,
  std::uint32_t bit_offset = 0;  // which then starts this many bits after `offset`, in the order of declaration.
};

// A C or C++ type, without its qualifiers. It lasts as long as the DataTyper that made it.
struct DataType {
  enum class Kind : std::uint8_t { opaque, integer, floating, pointer, structure, union_, array };

  Kind kind = Kind::opaque;  // Opaque are void, functions, and structs that are only declared.
  std::string name;          // "struct Table", "uint32_t", "char *".
  std::uint64_t size = 0;
  const DataType* element = nullptr;  // Of an array.
  std::vector<DataMember> members;    // By offset.
  // The same for the copies of a type that each compilation unit and each file has.
  std::uint64_t fingerprint = 0;

  bool has_members() const { return kind == Kind::structure || kind == Kind::union_; }
};

}  // namespace sonde
