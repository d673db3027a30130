#pragma once

#include <algorithm>

#include <cereal/cereal.hpp>

#include "common/abi/target.hpp"

// Cereal archives with the format of its portable binary one, but over bytes in memory. That one needs a std::ostream,
// and so all of the locales: a quarter of a static daemon.
namespace sonde::wire {

class ByteOutputArchive final : public cereal::OutputArchive<ByteOutputArchive, cereal::AllowEmptyClassElision> {
 public:
  explicit ByteOutputArchive(Bytes& out) : OutputArchive{this}, out_{out} { number(1, 1); }  // Little-endian.

  void number(std::uint64_t value, std::size_t width) { append_unsigned(out_, value, width, std::endian::little); }
  void bytes(ByteView bytes) { append(out_, bytes); }

 private:
  Bytes& out_;
};

// Throws cereal::Exception at the end of the input.
class ByteInputArchive final : public cereal::InputArchive<ByteInputArchive, cereal::AllowEmptyClassElision> {
 public:
  explicit ByteInputArchive(ByteView in) : InputArchive{this}, rest_{in} {
    if (number(1) != 1) order_ = std::endian::big;
  }

  void require(std::uint64_t size) const {
    if (size > rest_.size()) throw cereal::Exception{"the message ends early"};
  }
  ByteView bytes(std::uint64_t size) {
    require(size);
    const auto taken = rest_.first(static_cast<std::size_t>(size));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }
  std::uint64_t number(std::size_t width) {
    const auto from = bytes(width);
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < width; ++i) value = value << 8 | from[order_ == std::endian::big ? i : width - 1 - i];
    return value;
  }

 private:
  ByteView rest_;
  std::endian order_ = std::endian::little;
};

}  // namespace sonde::wire

namespace cereal {

using sonde::wire::ByteInputArchive;
using sonde::wire::ByteOutputArchive;

template <class Archive>
concept ByteArchive = std::same_as<Archive, ByteInputArchive> || std::same_as<Archive, ByteOutputArchive>;

template <std::integral Number>
void save(ByteOutputArchive& archive, const Number& value) {
  archive.number(static_cast<std::uint64_t>(value), sizeof value);
}

template <std::integral Number>
void load(ByteInputArchive& archive, Number& value) {
  value = static_cast<Number>(archive.number(sizeof value));
}

// Only bytes go whole. Cereal writes a list of wider numbers item by item when these do not match.
template <class Pointer>
concept BytePointer = sizeof(std::remove_pointer_t<std::decay_t<Pointer>>) == 1;

template <BytePointer Pointer>
void save(ByteOutputArchive& archive, const BinaryData<Pointer>& binary) {
  archive.bytes({static_cast<const std::uint8_t*>(binary.data), static_cast<std::size_t>(binary.size)});
}

template <BytePointer Pointer>
void load(ByteInputArchive& archive, BinaryData<Pointer>& binary) {
  // GCC 12 makes a loop over bytes of std::ranges::copy.
  const auto bytes = archive.bytes(binary.size);
  std::copy(bytes.begin(), bytes.end(), static_cast<std::uint8_t*>(binary.data));
}

template <ByteArchive Archive, class Value>
void serialize(Archive& archive, NameValuePair<Value>& pair) {
  archive(pair.value);
}

// Cereal sizes a container from a length in the input, so the length is checked first.
template <ByteArchive Archive, class Size>
void serialize(Archive& archive, SizeTag<Size>& length) {
  archive(length.size);
  if constexpr (Archive::is_loading::value) archive.require(length.size);
}

// An item can take a hundred times more memory than the one byte that the check above allows for it, so a list of them
// grows only as they are read.
template <class Item>
void load(ByteInputArchive& archive, std::vector<Item>& items) requires std::is_class_v<Item> {
  size_type count = 0;
  archive(make_size_tag(count));
  while (items.size() < count) archive(items.emplace_back());
}

}  // namespace cereal

CEREAL_SETUP_ARCHIVE_TRAITS(sonde::wire::ByteInputArchive, sonde::wire::ByteOutputArchive)
