#include "host/decode/pmu/table_files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/pmu/device.hpp"
#include "common/pmu/spec.hpp"
#include "host/decode/pmu/mapfile.hpp"

namespace sonde {
namespace {

namespace fs = std::filesystem;

// From tools/perf down to pmu-events/arch/arm64/mapfile.csv, or from an architecture down to VENDOR/SOC/sys.
constexpr int searched_levels = 5;

// The device's cores of one model.
struct CoreKind {
  CpuIdentity cpu;
  std::vector<std::string> pmus;
};

std::vector<CoreKind> core_kinds(const wire::Pmus& device) {
  std::vector<CoreKind> kinds;
  for (const auto& pmu : device.pmus) {
    if (!is_core_pmu(pmu)) continue;
    auto cpu = identify_cpu(device.cpuinfo, pmu_cpus(pmu));
    auto kind = std::ranges::find_if(kinds, [&](const CoreKind& each) { return each.cpu.names == cpu.names; });
    if (kind == kinds.end()) kind = kinds.insert(kind, {std::move(cpu), {}});
    kind->pmus.push_back(pmu.name);
  }
  if (kinds.empty()) kinds.push_back({identify_cpu(device.cpuinfo, {}), {}});
  return kinds;
}

class TableChooser {
 public:
  TableChooser(const wire::Pmus& device, std::vector<std::string>& warnings)
      : device_{device}, kinds_{core_kinds(device)}, warnings_{warnings} {}

  void add(const fs::path& path) {
    std::error_code unreadable;  // Opening it tells why.
    if (fs::is_directory(path, unreadable)) {
      add_folder(path);
    } else if (lower_case(path.extension().string()) == ".csv") {
      add_for_each_kind(path, {path}, {});
    } else {
      add_file(path);
    }
  }

  std::vector<EventTable> take() { return std::move(tables_); }

 private:
  void add_file(const fs::path& path) {
    auto table = reader_.read(path);
    if (table.events.empty()) {
      throw SetupError{printable(table.path) + " lists no events", "give a table of events, not one of metrics"};
    }
    if (table.arm_id && !kinds_.front().cpu.names.empty()) {
      const auto kind = std::ranges::find_if(kinds_, [&](const auto& each) { return each.cpu.arm_id == table.arm_id; });
      if (kind != kinds_.end()) {
        table.core_pmus = kind->pmus;
      } else {
        warnings_.push_back(table.path + " is for the CPU " + hex_term(*table.arm_id) + ", but the device's is " +
                            kinds_.front().cpu.names.front() + ": its events may count something else");
      }
    }
    tables_.push_back(std::move(table));
  }

  void add_folder(const fs::path& folder) {
    const auto mapfiles = files_ending(folder, "mapfile.csv", searched_levels);
    if (mapfiles.empty() && add_kernel_folder_whole(folder)) return;
    // Arm's tables have no mapfile: each names its CPU.
    std::vector<EventTable> arm_tables;
    if (mapfiles.empty() || kinds_.front().cpu.arm_id) {
      for (const auto& path : files_ending(folder, ".json", 1)) {
        const auto text = lower_case(read_table_text(path));
        if (text.find("\"cpuid\"") == std::string::npos || text.find("\"events\"") == std::string::npos) continue;
        if (auto table = reader_.read(path); table.arm_id) arm_tables.push_back(std::move(table));
      }
    }
    if (mapfiles.empty() && arm_tables.empty()) {
      throw SetupError{printable(folder.string()) + " has no mapfile.csv, and no table that names its CPU",
                       "give --table a JSON file, or the top folder of Intel's, Arm's or the kernel's tables"};
    }
    add_for_each_kind(folder, mapfiles, arm_tables);
    add_system_tables(folder);
  }

  // One CPU's folder of the kernel's tree is one table, in several files.
  bool add_kernel_folder_whole(const fs::path& folder) {
    std::vector<EventTable> parts;
    for (const auto& path : files_ending(folder, ".json")) {
      const auto text = read_table_text(path);
      if (text.find('{') < text.find('[')) return false;
      parts.push_back(reader_.read(path));
    }
    if (std::ranges::all_of(parts, [](const auto& part) { return part.events.empty(); })) return false;
    std::ranges::move(parts, std::back_inserter(tables_));
    return true;
  }

  void add_for_each_kind(const fs::path& source, const std::vector<fs::path>& mapfiles,
                         const std::vector<EventTable>& arm_tables) {
    for (const auto& kind : kinds_) {
      if (device_.cpuinfo.empty()) {
        throw SetupError{printable(source.string()) + " has tables for several CPUs",
                         "choose with --target TARGET or --cpuinfo FILE, or give --table one of its JSON files"};
      }
      const auto before = tables_.size();
      for (const auto& mapfile : mapfiles) {
        if (tables_.size() != before) break;
        for (const auto& row : rows_for_cpu(parse_mapfile(read_table_text(mapfile), mapfile), kind.cpu)) {
          add_row(mapfile, row);
        }
      }
      const auto own = std::ranges::find(arm_tables, kind.cpu.arm_id, &EventTable::arm_id);
      if (tables_.size() == before && own != arm_tables.end()) tables_.push_back(*own);
      for (auto i = before; i < tables_.size(); ++i) tables_[i].core_pmus = kind.pmus;
      if (tables_.size() != before) continue;
      warnings_.push_back(source.string() + " has no table for the device's CPU, " +
                          (kind.cpu.names.empty() ? "whose model its cpuinfo does not tell" : kind.cpu.names.front()));
    }
  }

  void add_row(const fs::path& mapfile, const MapfileRow& row) {
    const auto folder = mapfile.has_parent_path() ? mapfile.parent_path() : ".";
    const auto listed = folder / fs::path{row.path}.relative_path();
    std::vector<fs::path> paths;
    std::error_code absent;
    if (fs::is_directory(listed, absent)) {
      paths = files_ending(listed, ".json");
    } else if (fs::is_regular_file(listed, absent)) {
      paths = {listed};
    } else {
      // Files that were fetched one by one lie beside the mapfile, perhaps with the same prefix as it has.
      const auto own_name = lower_case(mapfile.filename().string());
      const auto name = lower_case(listed.filename().string());
      const auto prefixed = own_name.substr(0, own_name.rfind("mapfile.csv")) + name;
      paths = files_ending(folder, name);
      std::erase_if(paths, [&](const fs::path& path) {
        return !same_name(path.filename().string(), name) && !same_name(path.filename().string(), prefixed);
      });
    }
    if (paths.empty()) warnings_.push_back(listed.string() + " is missing, which is a table for the device's CPU");
    for (const auto& path : paths) {
      tables_.push_back(reader_.read(path));
      for (auto& event : tables_.back().events) {
        if (event.unit.empty()) event.unit = row.pmu;
      }
    }
  }

  // No mapfile lists the tables of a chip's other PMUs: their events name the PMU's identifier.
  void add_system_tables(const fs::path& folder) {
    std::vector<std::string> identifiers;
    for (const auto& pmu : device_.pmus) {
      if (const auto* const file = find_pmu_file(pmu, "identifier")) identifiers.push_back(file->text);
    }
    if (identifiers.empty()) return;
    for (const auto& path : files_ending(folder, ".json", searched_levels + 1)) {
      if (path.parent_path().filename() != "sys") continue;
      auto table = reader_.read(path);
      std::erase_if(table.events,
                    [&](const auto& event) { return std::ranges::count(identifiers, event.compat) == 0; });
      if (!table.events.empty()) tables_.push_back(std::move(table));
    }
  }

  const wire::Pmus& device_;
  std::vector<CoreKind> kinds_;
  std::vector<std::string>& warnings_;
  TableReader reader_;
  std::vector<EventTable> tables_;
};

}  // namespace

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

std::vector<EventTable> choose_tables(const std::vector<std::string>& paths, const wire::Pmus& device,
                                      std::vector<std::string>& warnings) {
  TableChooser chooser{device, warnings};
  for (const auto& path : paths) chooser.add(path);
  return chooser.take();
}

}  // namespace sonde
