#include "host/analysis/source_text.hpp"

#include <sys/stat.h>

#include "host/code/symbols/search_paths.hpp"

namespace sonde {
namespace {

// Empty unless it is a regular file of text.
std::string read_source(const File& file) {
  struct stat status {};
  if (!file || ::fstat(file.descriptor(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  if (static_cast<std::uint64_t>(status.st_size) > SourceText::largest_file) return {};
  Bytes bytes(static_cast<std::size_t>(status.st_size));
  bytes.resize(file.read_fully(bytes).value_or(0));
  std::string text{bytes.begin(), bytes.end()};
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text.find('\0') == std::string::npos ? text : std::string{};
}

}  // namespace

std::optional<std::string> SourceText::line(const std::string& path, std::uint32_t number) {
  const auto [entry, is_new] = files_.try_emplace(path);
  auto& [text, starts] = entry->second;
  if (is_new) {
    for (const auto& root : roots_) {
      if (text.empty()) text = read_source(open_inside(root, path));
    }
    if (text.empty() && path.starts_with('/')) text = read_source(open_inside("/", path));
    for (std::size_t at = 0; at < text.size(); at = std::min(text.find('\n', at), text.size()) + 1) {
      starts.push_back(static_cast<std::uint32_t>(at));
    }
  }
  if (number == 0 || number > starts.size()) return std::nullopt;
  const auto rest = std::string_view{text}.substr(starts[number - 1], longest_line);
  return std::string{rest.substr(0, rest.find_first_of("\r\n"))};
}

}  // namespace sonde
