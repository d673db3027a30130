#include "daemon/sources/line_reader.hpp"

#include <fcntl.h>

#include <array>
#include <utility>

#include "common/base/text.hpp"

namespace sonde {

LineReader::LineReader(const std::string& path) : file_{File::try_open(path, O_RDONLY)} {}

std::string LineReader::next_lines(std::size_t size) {
  std::string lines = std::exchange(partial_line_, {});
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): most processes have no maps.
  std::array<std::uint8_t, 4096> chunk;
  for (;;) {
    const auto result = file_.read_some(chunk);
    has_failed_ = has_failed_ || !result;
    const auto count = result.value_or(0);
    if (count == 0) return lines;
    lines.append(as_text(ByteView{chunk}.first(count)));
    if (lines.size() < size) continue;
    if (const auto last_newline = lines.rfind('\n'); last_newline != std::string::npos) {
      partial_line_ = lines.substr(last_newline + 1);
      lines.resize(last_newline + 1);
      return lines;
    }
  }
}

std::string_view value_in(std::string_view lines, std::string_view name) {
  while (!lines.empty()) {
    if (auto line = take_until(lines, '\n'); take_until(line, ':') == name) return trim(line);
  }
  return {};
}

}  // namespace sonde
