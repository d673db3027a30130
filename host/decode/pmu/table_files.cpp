#include "host/decode/pmu/table_files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {

namespace fs = std::filesystem;

std::string read_table_text(const fs::path& path) {
  constexpr std::size_t largest_table = std::size_t{64} << 20;
  const auto file = File::open(path, O_RDONLY);
  std::string text;
  std::array<std::uint8_t, 65536> block{};
  for (;;) {
    const auto size = file.read_some(block);
    if (!size) throw system_failure("read " + printable(path.string()), errno);
    if (*size == 0) return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
    text += as_text(ByteView{block.data(), *size});
    if (text.size() > largest_table) {
      throw SetupError{printable(path.string()) + " is larger than 64 MiB", "no event table is: check the path"};
    }
  }
}

std::vector<fs::path> files_ending(const fs::path& folder, std::string_view ending, int levels) {
  constexpr std::size_t most_entries = 100'000;
  std::vector<fs::path> files;
  std::size_t entries = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator each{folder, fs::directory_options::skip_permission_denied, error}, end;
       !error && each != end; each.increment(error)) {
    if (++entries > most_entries) {
      throw SetupError{printable(folder.string()) + " holds more than 100000 files", "name the tables' own folder"};
    }
    const auto name = lower_case(each->path().filename().string());
    if (name.starts_with('.') || each.depth() >= levels) each.disable_recursion_pending();
    std::error_code dangling;
    if (!name.starts_with('.') && name.ends_with(ending) && each->is_regular_file(dangling)) files.push_back(*each);
  }
  if (error) throw system_failure("read the folder " + printable(folder.string()), error.value());
  std::ranges::sort(files);
  return files;
}

EventTable TableReader::read(const fs::path& path) {
  EventTable table;
  table.path = path;
  auto json = parse_table_json(read_table_text(path), table.path);
  table.arm_id = parse_term_value(record_field(json.header, "cpuid"));
  for (auto& record : json.records) {
    if (const auto name = record_field(record, "archstdevent"); !name.empty()) {
      const auto& standard = standard_event(name, path);
      record.insert(standard.begin(), standard.end());  // What the entry itself says stays.
    }
    if (auto event = vendor_event(record, table.path)) table.events.push_back(std::move(*event));
  }
  return table;
}

// They lie in the architecture's folder, beside its mapfile: at most VENDOR/CPU/sys above the table.
const TableRecord& TableReader::standard_event(std::string_view name, const fs::path& user) {
  auto folder = fs::weakly_canonical(fs::absolute(user));
  for (int level = 0; level < 4; ++level) {
    folder = folder.parent_path();
    const auto& standards = standards_in(folder);
    if (const auto found = standards.find(lower_case(name)); found != standards.end()) return found->second;
    if (path_exists(folder / "mapfile.csv")) break;
  }
  throw SetupError{printable(user.string() + " refers to the ArchStdEvent " + std::string{name}) +
                       ", which no table beside or above it defines",
                   "keep it in the kernel's pmu-events tree, below such files as common-and-microarch.json"};
}

const std::map<std::string, TableRecord>& TableReader::standards_in(const fs::path& folder) {
  const auto [place, is_new] = standards_.try_emplace(folder);
  if (!is_new) return place->second;
  for (const auto& path : files_ending(folder, ".json")) {
    TableJson json;
    try {
      json = parse_table_json(read_table_text(path), path);
    } catch (const SetupError&) {
      // Beside a mapfile it is a damaged table. Elsewhere it may be anything.
      if (path_exists(folder / "mapfile.csv")) throw;
    }
    if (!json.is_bare_list) continue;
    for (auto& record : json.records) {
      if (record.contains("archstdevent")) continue;
      auto name = lower_case(record_field(record, record.contains("eventname") ? "eventname" : "metricname"));
      place->second.try_emplace(std::move(name), std::move(record));
    }
  }
  return place->second;
}

}  // namespace sonde
