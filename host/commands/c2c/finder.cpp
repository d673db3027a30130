#include "host/commands/c2c/finder.hpp"

#include <algorithm>

#include "host/code/types/code_reader.hpp"

namespace sonde {
namespace {

AccessingCode name_accessing_code(Pass& pass, const CodeLocation& location) {
  const CodeName name = pass.name(location);
  AccessingCode code;
  code.file = name.file;
  code.symbol = name.symbol;
  code.symbol_offset = name.offset;
  code.reason = name.reason;
  code.unverified = name.unverified();
  if (const auto source = pass.source(location); !source.empty()) {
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

}  // namespace

ContentionFinder::ContentionFinder(Pass& pass, const ContentionOptions& options)
    : pass_{pass}, options_{options}, places_{pass.machine(), pass.device()} {
  pass.attach(places_);
  pass.attach(*this);
}

void ContentionFinder::on_sample(const Record& record, const Sample& sample) {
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

void ContentionFinder::keep_access(const Record& record, const Sample& sample, const DataSource& source) {
  const Task& task = pass_.task();
  const DataPlace place = places_.place_of(sample, task.pid);
  const AccessSite site{{task.pid, task.tid, task.tid.value_or(0) == 0 ? record.cpu : std::nullopt},
                        sample.address,
                        locate(pass_.machine(), task.pid, sample.mode, sample.address),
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

ContentionFinder::LineKey ContentionFinder::line_of(const KeptAccess& access) const {
  return {sites_[access.site].space, line_start(access.position)};
}

TargetAddress ContentionFinder::line_address(const KeptAccess& access) const {
  return TargetAddress{line_start(access.position) + sites_[access.site].address_bias};
}

void ContentionFinder::gather_lines() {
  std::map<LineKey, std::optional<std::size_t>> wanted;  // With its place in the result, once it has one.
  for (const KeptAccess& access : accesses_) {
    const bool is_wanted = options_.address ? value_of(line_address(access)) == line_start(value_of(*options_.address))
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

void ContentionFinder::add_to_line(std::size_t index, const KeptAccess& access) {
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

void ContentionFinder::name_and_judge() {
  std::map<CodeLocation, AccessingCode> named;
  for (CacheLine& line : result_.lines) {
    line.sharing = judge_sharing(line.details);
    for (LineDetail& detail : line.details) {
      const auto [found, is_new] = named.try_emplace(detail.location);
      if (is_new) found->second = name_accessing_code(pass_, detail.location);
    }
  }
  name_members(pass_.symbolizer(), named);
  for (CacheLine& line : result_.lines) {
    for (LineDetail& detail : line.details) {
      const auto address = detail.code.address;
      detail.code = named.at(detail.location);
      detail.code.address = address;
    }
  }
  result_.warnings = pass_.code_warnings();
}

Contention ContentionFinder::finish() {
  result_.samples = pass_.summary().samples;
  result_.losses = pass_.summary().losses;
  result_.line_size = choose_line_size(pass_.device(), options_.line_size);
  sites_ = site_numbers_.take();
  gather_lines();
  name_and_judge();
  return std::move(result_);
}

}  // namespace sonde
