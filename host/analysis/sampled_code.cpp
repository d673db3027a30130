#include "host/analysis/sampled_code.hpp"

#include "host/pass/weights.hpp"

namespace sonde {

ChargedItems charge_items(const SampledFunction& sampled, const ReadFunction& read, bool skid) {
  ChargedItems charged{std::vector<Weight>(read.listing.items.size()), {}, {}};
  for (const auto& [address, weight] : sampled.samples) {
    const auto item = read.item_at(address);
    const auto before = item && skid ? read.item_before(*item) : std::nullopt;
    if (before) charged.moved += weight;
    (item ? charged.items[before.value_or(*item)] : charged.outside) += weight;
  }
  return charged;
}

void DoubtTally::add(FileDoubt doubt, std::optional<UnknownReason> reason, const Weight& weight) {
  doubt.reason = reason;
  weights_[std::move(doubt)] += weight;
}

std::vector<Weighed<FileDoubt>> DoubtTally::list() const {
  std::vector<Weighed<FileDoubt>> doubts;
  for (const auto& [doubt, weight] : weights_) doubts.push_back({doubt, weight});
  sort_by_weight(doubts);
  return doubts;
}

SampledCode::SampledCode(Input& input, const CodeOptions& code_options)
    : options{code_options},
      device{input.device()},
      symbolizer_{options.symbols, machine_, device, input.kernel_symbols()} {
  struct Sum {
    PeriodSum periods;
    std::uint64_t samples = 0;
  };
  struct Tally {
    Periods periods;
    std::map<CodeLocation, Sum> locations;
  };
  std::map<std::uint32_t, Tally> tallies;  // By Sample::counter.
  while (const Record* record = input.next()) {
    recording.add(*record);
    machine_.apply(*record);
    if (const auto* map = std::get_if<MapAdded>(&record->body); map != nullptr && map->executable && !map->kernel) {
      code_files_.insert(machine_.last_mapping().file);
    }
    const auto* sample = std::get_if<Sample>(&record->body);
    if (sample == nullptr) continue;
    const Task task = machine_.task_of(*record);
    if (!options.filter.chooses(*record, *sample, task, device)) continue;
    if (sample->leaves_cpu) {
      has_off_cpu_samples = true;
      continue;
    }
    Tally& tally = tallies[sample->counter];
    tally.periods.add(period_of(*sample));
    Sum& sum = tally.locations[locate(machine_, task.pid, sample->mode, sample->address)];
    sum.periods.add(period_of(*sample));
    ++sum.samples;
  }

  for (const auto& [number, tally] : tallies) {
    if (counter) {
      other_counters.push_back(counter_name(device, number));
      continue;
    }
    counter = counter_name(device, number);
    by_period = tally.periods.vary();
    unit = tally.periods.unit();
    for (const auto& [location, sum] : tally.locations) {
      place(location, {tally.periods.amount_of(sum.periods, sum.samples), sum.samples});
    }
  }
  sort_by_weight(functions);
}

void SampledCode::place(const CodeLocation& location, const Weight& samples) {
  weight += samples;
  LinkedCode code = symbolizer_.linked(location);
  code.name.search = code.file;
  if (code.obstacle) {
    const FileDoubt doubt = doubt_about(machine_, location, code.name);
    unplaced.add(doubt, code.obstacle, samples);
    unplaced_by_symbol[std::string{code.name.symbol.value_or("")}].add(doubt, code.obstacle, samples);
    return;
  }
  const auto [number, is_new] = function_numbers_.try_emplace(code.function, functions.size());
  if (is_new) {
    functions.push_back(
        {std::string{*code.name.file}, code.file, code.function, doubt_about(machine_, location, code.name), {}, {}});
  }
  SampledFunction& function = functions[number->second];
  function.weight += samples;
  function.samples[code.address] += samples;
}

std::vector<SampledFunction> SampledCode::all_files() {
  std::vector<SampledFunction> files;
  const auto add = [&](const std::string& path, FoundFile& found, const Bytes& build_id) {
    const FileDoubt about{path, std::nullopt, to_hex(build_id), found.host_path, to_hex(found.host_build_id)};
    files.push_back({path, &found, nullptr, about, {}, {}});
  };
  std::set<FileId> seen;
  for (const FileId id : code_files_) {
    const MappedFile& mapped = machine_.files().at(id);
    if (!seen.insert(mapped.id).second) continue;
    add(mapped.names.front()->path, symbolizer_.found_file(mapped), mapped.build_id);
  }
  if (FoundFile& kernel = symbolizer_.found_kernel(); kernel.symbols) add("[kernel.kallsyms]", kernel, {});
  return files;
}

}  // namespace sonde
