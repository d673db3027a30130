#include "host/analysis/profile.hpp"

#include <algorithm>

#include "host/symbols/symbolizer.hpp"

namespace sonde {
namespace {

// Samples are counted by location and named at the end: each place once, and with all that is known of its file.
struct SampleKey {
  std::uint32_t counter = 0;
  std::optional<std::int32_t> pid;
  CodeLocation location;
  std::optional<std::string> comm;
  std::vector<CodeLocation> stack;  // Innermost first; empty unless stacks are wanted.
  friend auto operator<=>(const SampleKey&, const SampleKey&) = default;
};

template <class What>
std::vector<Counted<What>> largest_first(const std::map<What, std::uint64_t>& counts) {
  std::vector<Counted<What>> list;
  list.reserve(counts.size());
  for (const auto& [what, samples] : counts) list.push_back({what, samples});
  std::ranges::stable_sort(list, std::greater{}, &Counted<What>::samples);
  return list;
}

std::string frame_label(const CodeName& name) {
  if (name.symbol) return std::string{*name.symbol};
  if (!name.file) return "[unknown]";
  if (name.file->starts_with('[')) return std::string{*name.file};
  return std::string{"["}.append(name.file->substr(name.file->rfind('/') + 1)).append("]");
}

class Profiler {
 public:
  Profiler(const Input& input, const ProfileOptions& options)
      : device_{input.device()},
        options_{options},
        symbolizer_{options.symbols, machine_, input.device(), input.kernel_symbols()} {}

  void add(const Record& record) {
    machine_.apply(record);
    const auto* sample = std::get_if<Sample>(&record.body);
    if (sample == nullptr) return;
    const Task task = machine_.task_of(record);
    if (options_.pid && !task.has_id(*options_.pid)) return;
    if (options_.counter && counter_name(device_, sample->counter) != *options_.counter) return;

    key_.counter = sample->counter;
    key_.pid = task.pid;
    key_.comm = task.comm;
    key_.location = locate(machine_, task.pid, sample->mode, sample->address);
    if (options_.stacks) {
      read_stack(*sample, device_.byte_order, frames_);
      key_.stack.clear();
      for (const auto& frame : frames_) {
        key_.stack.push_back(locate(machine_, task.pid, frame.mode, frame.instruction()));
      }
      if (key_.stack.empty()) key_.stack.push_back(key_.location);
    }
    ++counts_[key_];
  }

  void finish(Profile& profile) {
    std::map<std::uint32_t, CounterProfile> counters;
    std::map<std::uint32_t, std::map<ProfilePlace, std::uint64_t>> rows;
    std::map<FileDoubt, std::uint64_t> unknown;
    std::map<FileDoubt, std::uint64_t> unverified;
    for (const auto& [key, samples] : counts_) {
      const CodeName name = symbolizer_.name(key.location);
      counters[key.counter].samples += samples;
      rows[key.counter][place_of(key, name)] += samples;
      if (name.reason) unknown[doubt_about(key.location, name)] += samples;
      if (name.unverified()) unverified[doubt_about(key.location, name)] += samples;
      if (options_.stacks) counters[key.counter].stacks[named_stack(key)] += samples;
    }
    for (auto& [index, counter] : counters) {
      counter.name = counter_name(device_, index);
      counter.rows = largest_first(rows[index]);
      profile.counters.push_back(std::move(counter));
    }
    profile.unknown = largest_first(unknown);
    profile.unverified = largest_first(unverified);
  }

 private:
  ProfilePlace place_of(const SampleKey& key, const CodeName& name) const {
    ProfilePlace place;
    place.comm = key.comm;
    place.pid = key.pid;
    place.file = name.file;
    place.symbol = name.symbol;
    place.reason = name.reason;
    place.unverified = name.unverified();
    if (key.location.file && key.location.mode == CpuMode::user) {
      place.deleted = key.location.name->deleted;
      place.file_id = static_cast<std::uint32_t>(machine_.files().at(*key.location.file).id);
    }
    return place;
  }

  FileDoubt doubt_about(const CodeLocation& location, const CodeName& name) const {
    FileDoubt doubt;
    doubt.file = name.file;
    doubt.reason = name.reason;
    if (name.search != nullptr) {
      doubt.build_id = to_hex(machine_.files().at(*location.file).build_id);
      doubt.host_path = name.search->host_path;
      doubt.host_build_id = to_hex(name.search->host_build_id);
    }
    return doubt;
  }

  NamedStack named_stack(const SampleKey& key) {
    NamedStack stack;
    stack.reserve(key.stack.size() + 1);
    for (const auto& location : key.stack) stack.push_back(frame_label(symbolizer_.name(location)));
    stack.push_back(key.comm.value_or("[unknown]"));
    std::ranges::reverse(stack);
    return stack;
  }

  const Device& device_;
  const ProfileOptions& options_;
  Machine machine_;
  Symbolizer symbolizer_;
  std::map<SampleKey, std::uint64_t> counts_;
  SampleKey key_;  // This and frames_ are reused, so that a repeated sample allocates nothing.
  std::vector<StackFrame> frames_;
};

}  // namespace

Profile build_profile(Input& input, const ProfileOptions& options) {
  Profile profile;
  Profiler profiler{input, options};
  while (const Record* record = input.next()) {
    profile.recording.add(*record);
    profiler.add(*record);
  }
  profiler.finish(profile);
  return profile;
}

}  // namespace sonde
