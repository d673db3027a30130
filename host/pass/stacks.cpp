#include "host/pass/stacks.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "common/abi/file_identity.hpp"
#include "common/abi/jit_map.hpp"
#include "common/base/error.hpp"

namespace sonde {
namespace {

Function cut_mark(CutReason reason) {
  Function mark;
  mark.label = std::string{"[cut: "}.append(describe(reason).name).append("]");
  mark.kind = Function::Kind::cut;
  return mark;
}

}  // namespace

void NamedStacks::frames_of(const PlaceStack& stack, std::vector<NamedFrame>& frames) const {
  frames.clear();
  if (stack.cut) frames.push_back({cut_marks.at(*stack.cut)});
  for (std::size_t i = stack.places.size(); i-- > 0;) {
    for (const NamedFrame& frame : places[stack.places[i]].frames) frames.push_back(frame);
  }
}

std::size_t StackCollector::Hash::operator()(const CodeLocation& location) const {
  const auto file = static_cast<std::uint64_t>(location.file.value_or(FileId{}));
  return static_cast<std::size_t>(hash_step(hash_step(location.module_era, file), location.position.value_or(0)));
}

std::size_t StackCollector::Hash::operator()(const PlaceStack& stack) const {
  std::uint64_t hash = stack.places.size();
  for (const auto place : stack.places) hash = hash_step(hash, place);
  return static_cast<std::size_t>(hash);
}

std::size_t StackCollector::Hash::operator()(const Function& function) const {
  return static_cast<std::size_t>(hash_step(std::hash<std::string>{}(function.label), function.file_id));
}

StackCollector::StackCollector(StackOptions options, const Machine& machine, const Input& input)
    : options_{std::move(options)},
      machine_{machine},
      stored_{dynamic_cast<const StoredStacks*>(&input)},
      symbolizer_{options_.symbols, machine, input.device(), input.kernel_symbols()},
      unwinder_{options_.unwind, symbolizer_, machine, input.device()} {
  const UnwindOptions& methods = options_.unwind;
  if (stored_ != nullptr && !(methods.cfi && methods.exidx && methods.code && methods.go)) {
    throw SetupError{"the recording's stacks were unwound when it was packed, and it holds no stack copies",
                     "leave out --unwind, or use the original"};
  }
}

CodeName StackCollector::name(const CodeLocation& location) {
  return stored_ != nullptr ? stored_->name(location) : symbolizer_.name(location);
}

std::vector<SourceFrame> StackCollector::source(const CodeLocation& location) {
  return stored_ != nullptr ? stored_->source(location) : symbolizer_.source(location);
}

std::string StackCollector::portable_path(const CodeName& name) const {
  if (name.search == nullptr) return {};
  const std::string& path = name.search->host_path;
  if (stored_ != nullptr) return path;
  if (!name.symbol && !name.search->symbols) return path == name.file ? path : "";
  if (!name.search->unverified) return {};
  if (path == options_.symbols.vmlinux) return "VMLINUX";
  const auto& sysroots = options_.symbols.sysroots;
  for (std::size_t index = 0; index < sysroots.size(); ++index) {
    const auto root = sysroots[index].substr(0, sysroots[index].find_last_not_of('/') + 1);
    if (!path.starts_with(root + "/")) continue;
    return "SYSROOT" + (index == 0 ? "" : std::to_string(index + 1)) + path.substr(root.size());
  }
  return path.substr(path.rfind('/') + 1);
}

std::vector<std::string> StackCollector::warnings() const {
  if (stored_ == nullptr) return symbolizer_.warnings();
  if (!was_given_files()) return {};
  return {
      "a packed recording keeps the names that it was packed with; give --sysroot and --vmlinux to 'sonde pack', with "
      "the original"};
}

std::optional<std::uint64_t> StackCollector::function_start(const CodeLocation& location, const CodeName& name) {
  if (stored_ != nullptr) return stored_->function_start(location);
  if (name.reason != UnknownReason::no_symbol || location.mode != CpuMode::user) return std::nullopt;
  if (!name.file || name.file->starts_with('[')) return std::nullopt;
  auto& symbols = symbolizer_.found_file(machine_.files().at(*location.file)).symbols;
  // A start that has a symbol is that of an earlier function, which has ended.
  const auto start = symbols ? unwinder_.function_start(location) : std::nullopt;
  return start && !symbols->function_at(*start) ? start : std::nullopt;
}

const Stack& StackCollector::unwind(const Sample& sample, std::optional<std::int32_t> pid) {
  if (stored_ != nullptr) return stored_->stack();
  unwinder_.unwind(sample, pid, unwound_);
  return unwound_;
}

inline std::uint32_t StackCollector::place_of_caller(const Mapping& mapping, TargetAddress address) {
  const auto position = mapping.offset_of(address);
  RecentCaller& recent = recent_callers_[static_cast<std::size_t>(position) & (recent_callers_.size() - 1)];
  if (recent.position != position || recent.name != mapping.name || recent.file != mapping.file) {
    recent = {position, mapping.name, mapping.file, locations_.intern(locate_in(mapping, address))};
  }
  return recent.place;
}

std::uint32_t StackCollector::add(const Sample& sample, std::optional<std::int32_t> pid, const Stack& unwound) {
  stack_.places.clear();
  const AddressSpace* maps = machine_.maps_of(pid);
  std::array<const Mapping*, 2> recent{};  // Most stacks go back and forth between a program and a library.
  for (const StackFrame& frame : unwound.frames) {
    const TargetAddress address = frame.instruction();
    const auto holds = [address](const Mapping* map) {
      return map != nullptr && address >= map->start && address < map->end;
    };
    const bool is_user_call = frame.mode == CpuMode::user && frame.is_return && maps != nullptr;
    if (is_user_call && !holds(recent[0])) {
      recent = {holds(recent[1]) ? recent[1] : maps->find(address), recent[0]};
      if (recent[0] != nullptr && is_jit_memory(recent[0]->name->path)) recent[0] = nullptr;  // It needs its process.
    }
    stack_.places.push_back(is_user_call && recent[0] != nullptr
                                ? place_of_caller(*recent[0], address)
                                : locations_.intern(locate(machine_, pid, frame.mode, address)));
  }
  if (stack_.places.empty()) {
    stack_.places.push_back(locations_.intern(locate(machine_, pid, sample.mode, sample.address)));
  }
  stack_.cut = unwound.cut;
  stack_.unchecked_caller.reset();
  if (unwound.unchecked_caller) {
    stack_.unchecked_caller = locations_.intern(locate(machine_, pid, CpuMode::user, unwound.unchecked_caller));
  }
  stack_.reaches_entry = unwound.reaches_entry;
  stack_.methods = {};
  for (const UnwindMethod method : unwound.methods) ++stack_.methods.at(static_cast<std::size_t>(method));
  const auto number = stacks_.intern(stack_);
  if (unwound.cut == CutReason::stack_too_short) needs_[number].include(unwound.need);
  return number;
}

NamedStacks StackCollector::name_all() {
  NamedStacks named;
  source_files_.intern("");
  const auto locations = locations_.take();
  named.places.reserve(locations.size());
  for (const CodeLocation& location : locations) named.places.push_back(name_place(location));
  named.stacks = stacks_.take();
  for (const PlaceStack& stack : named.stacks) {
    if (stack.cut && !named.cut_marks.contains(*stack.cut)) {
      named.cut_marks[*stack.cut] = functions_.intern(cut_mark(*stack.cut));
    }
  }
  named.functions = functions_.take();
  named.source_files = source_files_.take();
  named.doubts = doubts_.take();
  named.needs = std::move(needs_);
  named.warnings = warnings();
  return named;
}

Place StackCollector::name_place(const CodeLocation& location) {
  const CodeName name = this->name(location);
  Function function = function_at(location, name);
  Place place{{{functions_.intern(function)}}, {{}}, {}};
  if (location.file) place.file = static_cast<std::uint32_t>(*location.file);
  place.position = location.position;
  if (name.reason || name.unverified()) {
    FileDoubt doubt = doubt_about(machine_, location, name);
    // A stripped program is in use while its debug file is refused, and the path is then the debug file's.
    const bool is_used = name.search != nullptr && (name.symbol || name.search->symbols);
    if (is_used && name.reason != UnknownReason::build_id_differs) doubt.host_path = portable_path(name);
    place.doubt = doubts_.intern(doubt);
  }
  if (!options_.inlined_frames && !options_.symbols.lines) return place;

  std::vector<SourceFrame> source = this->source(location);
  std::ranges::reverse(source);
  for (const SourceFrame& frame : source) {
    const SourceLine line{frame.file ? source_files_.intern(std::string{*frame.file}) : 0, frame.line.value_or(0)};
    if (!frame.inlined) {
      place.lines.front() = line;
    } else if (options_.inlined_frames && !frame.function.empty()) {
      function.label = frame.function;
      function.reason.reset();
      place.frames.push_back({functions_.intern(function), true});
      place.lines.push_back(line);
    }
  }
  return place;
}

std::string StackCollector::label_at(const CodeLocation& location, const CodeName& name) {
  if (name.symbol) return std::string{*name.symbol};
  if (!name.file) return "[unknown]";
  const bool is_special = name.file->starts_with('[');
  const auto file = is_special ? *name.file : name.file->substr(name.file->rfind('/') + 1);
  if (const auto start = function_start(location, name)) return fmt::format("{}+{:#x}", file, *start);
  return is_special ? std::string{file} : fmt::format("[{}]", file);
}

Function StackCollector::function_at(const CodeLocation& location, const CodeName& name) {
  Function function;
  function.file = name.file;
  function.label = label_at(location, name);
  function.reason = name.reason;
  function.unverified = name.unverified();
  if (location.mode == CpuMode::kernel) function.kind = Function::Kind::kernel;
  if (location.file && location.mode == CpuMode::user) {
    function.deleted = location.name->deleted;
    function.file_id = static_cast<std::uint32_t>(machine_.files().at(*location.file).id);
  }
  return function;
}

FileDoubt doubt_about(const Machine& machine, const CodeLocation& location, const CodeName& name) {
  FileDoubt doubt;
  doubt.file = name.file;
  doubt.reason = name.reason;
  if (name.search != nullptr) {
    if (location.file) doubt.build_id = to_hex(gnu_build_id(machine.files().at(*location.file).build_id));
    doubt.host_path = name.search->host_path;
    doubt.host_build_id = to_hex(name.search->host_build_id);
  }
  return doubt;
}

Shortfalls count_shortfalls(const NamedStacks& named, const std::vector<Weighed<std::uint32_t>>& stacks) {
  std::vector<CountedDoubt> doubts;
  doubts.reserve(named.doubts.size());
  for (const FileDoubt& doubt : named.doubts) doubts.push_back({doubt});
  std::vector<const void*> last_seen_in(doubts.size());  // A stack counts once, however many frames have the doubt.
  std::map<std::pair<CutReason, std::optional<std::string>>, std::pair<Weight, StackNeed>> cuts;
  for (const auto& sampled : stacks) {
    const PlaceStack& stack = named.stacks[sampled.what];
    if (const auto doubt = named.places[stack.places.front()].doubt) doubts[*doubt].innermost += sampled.weight;
    const auto count_doubt = [&](std::uint32_t place) {
      const auto doubt = named.places[place].doubt;
      if (doubt && std::exchange(last_seen_in[*doubt], &sampled) != &sampled) doubts[*doubt].stacks += sampled.weight;
    };
    std::ranges::for_each(stack.places, count_doubt);
    if (stack.unchecked_caller) count_doubt(*stack.unchecked_caller);
    if (!stack.cut) continue;
    const NamedFrame outermost = named.places[stack.unchecked_caller.value_or(stack.places.back())].frames.front();
    auto& [weight, need] = cuts[{*stack.cut, named.functions[outermost.function].file}];
    weight += sampled.weight;
    if (const auto known = named.needs.find(sampled.what); known != named.needs.end()) need.include(known->second);
  }

  Shortfalls shortfalls;
  std::ranges::sort(doubts, [](const CountedDoubt& a, const CountedDoubt& b) {
    return std::tie(b.stacks.samples, a.doubt) < std::tie(a.stacks.samples, b.doubt);
  });
  for (CountedDoubt& counted : doubts) {
    if (counted.stacks.samples == 0) continue;
    (counted.doubt.reason ? shortfalls.unknown : shortfalls.unverified).push_back(std::move(counted));
  }
  for (const auto& [key, sum] : cuts) shortfalls.cuts.push_back({key.first, key.second, sum.first, sum.second});
  std::ranges::stable_sort(shortfalls.cuts, std::greater{}, [](const CountedCut& cut) { return cut.weight.samples; });
  return shortfalls;
}

}  // namespace sonde
