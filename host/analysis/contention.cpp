#include "host/analysis/contention.hpp"

#include <algorithm>
#include <deque>

#include "host/analysis/code_reader.hpp"
#include "host/code/symbols/symbolizer.hpp"
#include "host/pass/interner.hpp"

namespace sonde {
namespace {

// What many accesses have in common, so that each takes little room.
struct AccessSite {
  AccessingThread thread;
  std::optional<TargetAddress> code_address;
  CodeLocation location;
  std::uint32_t space = 0;
  std::uint64_t address_bias = 0;  // Added to a position, gives the address.
  MemoryKind kind = MemoryKind::unknown;
  const MapName* map = nullptr;
  std::optional<std::string> comm;
  friend auto operator<=>(const AccessSite&, const AccessSite&) = default;
};

struct KeptAccess {
  std::uint64_t position = 0;
  std::uint64_t weight = 0;
  std::uint64_t period = 1;
  std::uint32_t site = 0;
  std::optional<std::uint32_t> cpu;
  DataSource source;
};

AccessingCode name_accessing_code(Symbolizer& symbolizer, const CodeLocation& location) {
  const CodeName name = symbolizer.name(location);
  AccessingCode code;
  code.file = name.file;
  code.symbol = name.symbol;
  code.symbol_offset = name.offset;
  code.reason = name.reason;
  code.unverified = name.unverified();
  if (const auto source = symbolizer.source(location); !source.empty()) {
    code.source_file = source.front().file;
    code.source_line = source.front().line;
  }
  return code;
}

// Reads each function once.
void name_members(Symbolizer& symbolizer, std::map<CodeLocation, AccessingCode>& named) {
  CodeReader reader;
  ReadFunction read;
  const ElfFunction* last = nullptr;
  for (auto& [location, code] : named) {
    const LinkedCode linked = symbolizer.linked(location);
    if (linked.obstacle || !has_dwarf(*linked.file) || reader.obstacle(*linked.file)) continue;
    if (std::exchange(last, linked.function) != linked.function) read = reader.read(*linked.file, *linked.function);
    const auto item = read.item_at(linked.address);
    if (!item || !read.accesses[*item] || read.accesses[*item]->type == nullptr) continue;
    const DataAccess& access = *read.accesses[*item];
    code.data_type = access.type->name;
    if (!access.member.empty()) code.member = access.member;
  }
}

// Keeps every access until the end, since any line may yet turn out to be contended. Only those that do get tables.
class ContentionFinder {
 public:
  ContentionFinder(Input& input, Machine& machine, const ContentionOptions& options)
      : input_{input},
        machine_{machine},
        options_{options},
        places_{machine, input.device()},
        symbolizer_{options.symbols, machine, input.device(), input.kernel_symbols()} {}

  Contention run() {
    while (const Record* record = input_.next()) {
      machine_.apply(*record);
      places_.apply(*record);
      if (const auto* loss = std::get_if<Loss>(&record->body)) result_.losses.add(*loss);
      if (const auto* sample = std::get_if<Sample>(&record->body)) add_sample(*record, *sample);
    }
    const LineSize line = choose_line_size(input_.device(), options_.line_size);
    result_.line_size = line.bytes;
    result_.line_size_origin = line.origin;
    sites_ = site_numbers_.take();
    gather_lines();
    name_and_judge();
    return std::move(result_);
  }

 private:
  using LineKey = std::pair<std::uint32_t, std::uint64_t>;  // Space and position.
  using DetailKey = std::tuple<std::size_t, std::uint32_t, AccessingThread, std::optional<TargetAddress>, CodeLocation>;

  void add_sample(const Record& record, const Sample& sample) {
    ++result_.samples;
    const DataSource source = decode_data_source(sample.memory.source.value_or(0));
    // A PMU that has no address for a sample gives 0.
    if (sample.memory.address.value_or(TargetAddress{}) == TargetAddress{}) {
      ++result_.skipped.no_address;
    } else if (source.operation == MemoryOperation::unknown) {
      ++result_.skipped.no_source;
    } else if (source.operation != MemoryOperation::load && source.operation != MemoryOperation::store) {
      ++result_.skipped.not_load_or_store;
    } else {
      keep_access(record, sample, source);
    }
  }

  void keep_access(const Record& record, const Sample& sample, const DataSource& source) {
    const Task task = machine_.task_of(record);
    const DataPlace place = places_.place_of(sample, task.pid);
    const AccessSite site{{task.pid, task.tid, task.tid.value_or(0) == 0 ? record.cpu : std::nullopt},
                          sample.address,
                          locate(machine_, task.pid, sample.mode, sample.address),
                          place.space,
                          value_of(place.address) - place.position,
                          place.kind,
                          place.name,
                          std::optional<std::string>{task.comm}};
    const auto weight = sample.memory.weight.value_or(0);
    const auto period = std::max<std::uint64_t>(period_of(sample), 1);
    accesses_.push_back({place.position, weight, period, site_numbers_.intern(site), record.cpu, source});
    result_.totals.add(source, weight, period);
    if (source.operation == MemoryOperation::load && source.snoop_known) ++result_.loads_with_snoop;
  }

  std::uint64_t line_start(std::uint64_t position) const { return position & ~std::uint64_t{result_.line_size - 1}; }
  LineKey line_of(const KeptAccess& access) const { return {sites_[access.site].space, line_start(access.position)}; }
  TargetAddress line_address(const KeptAccess& access) const {
    return TargetAddress{line_start(access.position) + sites_[access.site].address_bias};
  }

  void gather_lines() {
    std::map<LineKey, std::optional<std::size_t>> wanted;  // With its place in the result, once it has one.
    for (const KeptAccess& access : accesses_) {
      const bool is_wanted = options_.address
                                 ? value_of(line_address(access)) == line_start(value_of(*options_.address))
                                 : is_contended(access.source);
      if (is_wanted) wanted.try_emplace(line_of(access));
    }
    for (const KeptAccess& access : accesses_) {
      const auto found = wanted.find(line_of(access));
      if (found == wanted.end()) continue;
      if (!found->second) {
        found->second = result_.lines.size();
        result_.lines.emplace_back().address = line_address(access);
      }
      add_to_line(*found->second, access);
    }
  }

  void add_to_line(std::size_t index, const KeptAccess& access) {
    const AccessSite& site = sites_[access.site];
    CacheLine& line = result_.lines[index];
    if (line.kind == MemoryKind::unknown) line.kind = site.kind;
    if (!line.path && site.map != nullptr) line.path = site.map->path;
    if (site.kind == MemoryKind::shared) line.file_offset = line_start(access.position);
    line.aliases.insert({site.kind == MemoryKind::kernel ? std::nullopt : site.thread.pid, line_address(access)});
    line.counts.add(access.source, access.weight, access.period);

    const auto offset = static_cast<std::uint32_t>(access.position - line_start(access.position));
    const auto [found, is_new] =
        details_.try_emplace({index, offset, site.thread, site.code_address, site.location}, line.details.size());
    LineDetail& detail = is_new ? line.details.emplace_back() : line.details[found->second];
    detail.offset = offset;
    detail.thread = site.thread;
    if (site.comm) detail.comm = site.comm;
    detail.location = site.location;
    detail.code.address = site.code_address;
    detail.counts.add(access.source, access.weight, access.period);
    if (access.cpu) {
      line.cpus.insert(*access.cpu);
      detail.cpus.insert(*access.cpu);
    }
  }

  void name_and_judge() {
    std::map<CodeLocation, AccessingCode> named;
    for (CacheLine& line : result_.lines) {
      line.sharing = judge_sharing(line.details);
      for (LineDetail& detail : line.details) {
        const auto [found, is_new] = named.try_emplace(detail.location);
        if (is_new) found->second = name_accessing_code(symbolizer_, detail.location);
      }
    }
    name_members(symbolizer_, named);
    for (CacheLine& line : result_.lines) {
      for (LineDetail& detail : line.details) {
        const auto address = detail.code.address;
        detail.code = named.at(detail.location);
        detail.code.address = address;
      }
    }
    result_.warnings = symbolizer_.warnings();
  }

  Input& input_;
  Machine& machine_;
  const ContentionOptions& options_;
  DataPlaces places_;
  Symbolizer symbolizer_;
  Interner<AccessSite> site_numbers_;
  std::vector<AccessSite> sites_;
  std::deque<KeptAccess> accesses_;
  std::map<DetailKey, std::size_t> details_;
  Contention result_;
};

}  // namespace

Contention find_contention(Input& input, Machine& machine, const ContentionOptions& options) {
  return ContentionFinder{input, machine, options}.run();
}

}  // namespace sonde
