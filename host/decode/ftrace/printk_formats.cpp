#include "host/decode/ftrace/printk_formats.hpp"

#include <map>

#include <fmt/core.h>

#include "common/base/text.hpp"

namespace sonde {
namespace {

// The kernel escapes only these three, and leaves a backslash single (kernel/trace/trace_printk.c t_show).
std::string unescape_listed(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char next = text[i] == '\\' && i + 1 < text.size() ? text[i + 1] : '\0';
    const char escaped = next == 'n' ? '\n' : next == 't' ? '\t' : next == '"' ? '"' : '\0';
    plain += escaped != '\0' ? escaped : text[i];
    if (escaped != '\0') ++i;
  }
  return plain;
}

}  // namespace

void PrintkFormats::add(std::string_view text) {
  while (!text.empty()) {
    auto line = take_until(text, '\n');
    const auto number = trim(take_until(line, ':'));
    line = trim(line);
    if (!number.starts_with("0x") || line.size() < 2 || !line.starts_with('"') || !line.ends_with('"')) continue;
    if (const auto address = parse_number<std::uint64_t>(number.substr(2), 16)) {
      strings_[TargetAddress{*address}] = unescape_listed(line.substr(1, line.size() - 2));
    }
  }
}

const std::string* PrintkFormats::find(TargetAddress address) const {
  const auto found = strings_.find(address);
  return found == strings_.end() ? nullptr : &found->second;
}

std::string PrintkFormats::listing() const {
  std::string text;
  for (const auto& [address, string] : std::map<TargetAddress, std::string_view>{strings_.begin(), strings_.end()}) {
    text += fmt::format("{:#x} : \"", value_of(address));
    for (const char letter : string.substr(0, string.find('\0'))) {
      if (letter == '\n' || letter == '\t' || letter == '"') text += '\\';
      text += letter == '\n' ? 'n' : letter == '\t' ? 't' : letter;
    }
    text += "\"\n";
  }
  return text;
}

}  // namespace sonde
