#pragma once

#include <array>
#include <string>

#include "host/decode/ftrace/event_catalog.hpp"

namespace sonde::test {

constexpr TargetAbi little32{WordSize::bits32, std::endian::little};
constexpr TargetAbi big32{WordSize::bits32, std::endian::big};
constexpr TargetAbi little64{WordSize::bits64, std::endian::little};
constexpr TargetAbi big64{WordSize::bits64, std::endian::big};
inline constexpr std::array all_abis{little32, big32, little64, big64};

// A format and one record of it, made together a field at a time.
class TestEvent {
 public:
  explicit TestEvent(TargetAbi target, std::string system = "test", std::string name = "event")
      : abi{target}, system_{std::move(system)}, name_{std::move(name)} {
    number("unsigned short common_type", 2, 7);
    number("unsigned short common_flags", 2, 0);
    number("int common_pid", 4, 42, true);
  }

  TestEvent& declare(const std::string& declaration, std::size_t size, bool is_signed = false) {
    fields_ += "\tfield:" + declaration + ";\toffset:" + std::to_string(payload.size()) +
               ";\tsize:" + std::to_string(size) + ";\tsigned:" + (is_signed ? "1" : "0") + ";\n";
    return *this;
  }
  // Bytes that no field declares.
  TestEvent& raw(std::string_view bytes) {
    append(payload, as_bytes(bytes));
    return *this;
  }
  TestEvent& raw(std::uint64_t value, std::size_t size) {
    append_unsigned(payload, value, size, abi.byte_order);
    return *this;
  }
  TestEvent& number(const std::string& declaration, std::size_t size, std::uint64_t value, bool is_signed = false) {
    return declare(declaration, size, is_signed).raw(value, size);
  }
  TestEvent& word(const std::string& declaration, std::uint64_t value, bool is_signed = false) {
    return number(declaration, abi.word_bytes(), value, is_signed);
  }
  TestEvent& bytes(const std::string& declaration, std::string_view content) {
    return declare(declaration, content.size()).raw(content);
  }

  // Adds the format with this print format.
  const EventFormat& format(const std::string& print_format) {
    catalog.add_format(system_,
                       "name: " + name_ + "\nID: 7\nformat:\n" + fields_ + "\nprint fmt: " + print_format + "\n");
    return *catalog.formats().back();
  }
  std::string text(const std::string& print_format) {
    std::string out;
    whole = catalog.append_text(format(print_format), payload, out);
    return out;
  }
  // The text of one conversion.
  std::string print(const std::string& conversion, const std::string& arguments) {
    return text('"' + conversion + "\", " + arguments);
  }
  FormatSupport support() { return catalog.support_of(*catalog.formats().back()); }

  // For an expected value that depends on the ABI.
  std::string by_size(const char* on_32, const char* on_64) const { return abi.word_bytes() == 4 ? on_32 : on_64; }
  std::string by_order(const char* little, const char* big) const {
    return abi.byte_order == std::endian::little ? little : big;
  }

  TargetAbi abi;
  KernelSymbols symbols;
  EventCatalog catalog{abi, 4096, symbols};
  Bytes payload;
  bool whole = false;  // What the last text() found.

 private:
  std::string system_;
  std::string name_;
  std::string fields_;
};

}  // namespace sonde::test
