#include "host/commands/annotate/sampled_code.hpp"

#include "common/abi/file_identity.hpp"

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

std::vector<Weighed<FileDoubt>> DoubtTally::list() const { return largest_first(weights_); }

SampledCode::SampledCode(Pass& pass, const CodeOptions& code_options)
    : options{code_options}, device{pass.device()}, recording{pass.summary()}, pass_{pass} {
  pass.attach(*this);
}

void SampledCode::on_map(const Record&, const MapAdded& map) {
  if (map.executable && !map.kernel) code_files_.insert(pass_.machine().last_mapping().file);
}

void SampledCode::on_sample(const Record& record, const Sample& sample) {
  const Task& task = pass_.task();
  if (!options.filter.chooses(record, sample, task, device, &pass_.machine())) return;
  if (sample.leaves_cpu) {
    has_off_cpu_samples = true;
    return;
  }
  const CodeLocation location = locate(pass_.machine(), task.pid, sample.mode, sample.address);
  tally_.add(rows_.try_emplace({sample.counter, location}, rows_.size()).first->second, sample);
}

void SampledCode::on_end(const ReadStatus&) {
  if (tally_.counters().empty()) return;
  const auto& [first, periods] = *tally_.counters().begin();
  counter = counter_name(device, first.number);
  by_period = periods.vary();
  unit = periods.unit();
  for (const auto& other : tally_.counters()) {
    if (other.first != first) other_counters.push_back(counter_name(device, other.first.number));
  }
  for (const auto& [key, row] : rows_) {
    if (key.first == first.number) place(key.second, tally_.weight_of(row));
  }
  sort_by_weight(functions);
}

void SampledCode::place(const CodeLocation& location, const Weight& samples) {
  weight += samples;
  LinkedCode code = pass_.symbolizer().linked(location);
  code.name.search = code.file;
  if (code.obstacle) {
    const FileDoubt doubt = doubt_about(pass_.machine(), location, code.name);
    unplaced.add(doubt, code.obstacle, samples);
    unplaced_by_symbol[std::string{code.name.symbol.value_or("")}].add(doubt, code.obstacle, samples);
    return;
  }
  const auto [number, is_new] = function_numbers_.try_emplace(code.function, functions.size());
  if (is_new) {
    functions.push_back({std::string{*code.name.file},
                         code.file,
                         code.function,
                         doubt_about(pass_.machine(), location, code.name),
                         {},
                         {}});
  }
  SampledFunction& function = functions[number->second];
  function.weight += samples;
  function.samples[code.address] += samples;
}

std::vector<SampledFunction> SampledCode::all_files() {
  std::vector<SampledFunction> files;
  const auto add = [&](const std::string& path, FoundFile& found, const Bytes& build_id) {
    const FileDoubt about{path, std::nullopt, to_hex(gnu_build_id(build_id)), found.host_path,
                          to_hex(found.host_build_id)};
    files.push_back({path, &found, nullptr, about, {}, {}});
  };
  std::set<FileId> seen;
  for (const FileId id : code_files_) {
    const MappedFile& mapped = pass_.machine().files().at(id);
    if (!seen.insert(mapped.id).second) continue;
    add(mapped.names.front()->path, pass_.symbolizer().found_file(mapped), mapped.build_id);
  }
  if (FoundFile& kernel = pass_.symbolizer().found_kernel(); kernel.symbols) add("[kernel.kallsyms]", kernel, {});
  return files;
}

}  // namespace sonde
