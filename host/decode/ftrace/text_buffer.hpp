#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <string_view>

#include "host/decode/ftrace/limits.hpp"

namespace sonde {

// The text of one event. It never grows: what does not fit is dropped.
class TextBuffer {
 public:
  std::string_view text() const { return {bytes_->data(), size_}; }
  std::size_t size() const { return size_; }
  bool full() const { return room() == 0; }

  void shorten(std::size_t size) { size_ = std::min(size_, size); }

  void put(char c) {
    if (!full()) (*bytes_)[size_++] = c;
  }

  void put(std::string_view more) {
    const auto count = std::min(more.size(), room());
    char* to = end();
    size_ += count;
    // Most pieces are a few bytes, for which a call would cost more than the copy.
    if (count > 16) {
      std::memcpy(to, more.data(), count);
    } else if (count >= 8) {
      copy_both_ends<8>(to, more.data(), count);
    } else if (count >= 4) {
      copy_both_ends<4>(to, more.data(), count);
    } else if (count >= 2) {
      copy_both_ends<2>(to, more.data(), count);
    } else if (count == 1) {
      *to = more.front();
    }
  }

  // For writing a number in place: there are always `spare_size` bytes at end(), and grow() keeps those that fit.
  static constexpr std::size_t spare_size = 24;
  char* end() { return bytes_->data() + size_; }
  void grow(std::size_t count) { size_ = std::min(size_ + count, longest_event_text); }

  // Nothing if `count` is negative.
  void repeat(char c, int count) {
    if (count > 0) insert(size_, c, static_cast<std::size_t>(count));
  }

  void insert(std::size_t at, char c, std::size_t count) {
    count = std::min(count, room());
    std::memmove(bytes_->data() + at + count, bytes_->data() + at, size_ - at);
    std::memset(bytes_->data() + at, c, count);
    size_ += count;
  }

 private:
  using Storage = std::array<char, longest_event_text + spare_size>;
  template <std::size_t Size>
  static void copy_both_ends(char* to, const char* from, std::size_t count) {
    std::memcpy(to, from, Size);
    std::memcpy(to + count - Size, from + count - Size, Size);
  }
  std::size_t room() const { return longest_event_text - size_; }

  std::unique_ptr<Storage> bytes_ = std::make_unique<Storage>();
  std::size_t size_ = 0;
};

}  // namespace sonde
