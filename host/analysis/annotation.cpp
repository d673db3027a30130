#include "host/analysis/annotation.hpp"

#include "common/base/typed_names.hpp"
#include "host/analysis/source_text.hpp"
#include "host/code/symbols/demangle.hpp"
#include "host/code/symbols/source_index.hpp"

namespace sonde {
namespace {

class Annotator {
 public:
  Annotator(SampledCode& code, std::string_view symbol)
      : code_{code}, name_{demangled(symbol)}, text_{code.options.symbols.sysroots} {}

  Annotation run() {
    for (const SampledFunction& sampled : code_.functions) {
      if (is_wanted(sampled.function->name)) add_function(sampled);
    }
    for (const auto& [symbol, doubts] : code_.unplaced_by_symbol) {
      if (!is_wanted(symbol)) continue;
      result_.is_out_of_reach = result_.functions.empty();
      for (const auto& [doubt, weight] : doubts.list()) result_.doubts.add(doubt, doubt.reason, weight);
    }
    if (result_.functions.empty() && !result_.is_out_of_reach) look_beyond_samples();
    return std::move(result_);
  }

 private:
  bool is_wanted(std::string_view label) const {
    if (!label.starts_with(name_)) return false;
    label.remove_prefix(name_.size());
    return label.empty() || label.starts_with('(') || label.starts_with('.') || label.starts_with(" [clone ");
  }

  std::vector<SourceFrame> frames_at(const SampledFunction& sampled, std::uint64_t address) {
    if (!sampled.file->debug) return {};
    auto& index = sources_.try_emplace(sampled.file, sampled.file->debug->dwarf()).first->second;
    return index.frames_at(address, sampled.function->name);
  }

  std::vector<AnnotatedSource> source_at(const SampledFunction& sampled, std::uint64_t address) {
    std::vector<AnnotatedSource> source;
    for (const SourceFrame& frame : frames_at(sampled, address)) {
      const std::optional<std::string> file{frame.file};
      source.push_back({std::string{frame.function}, file, frame.line,
                        file && frame.line ? text_.line(*file, *frame.line) : std::nullopt, frame.inlined});
    }
    return source;
  }

  void add_function(const SampledFunction& sampled) {
    AnnotatedFunction& function = result_.functions.emplace_back();
    function.sampled = sampled;
    function.obstacle = code_.reader().obstacle(*sampled.file);
    if (function.obstacle) {
      result_.doubts.add(sampled.about_file, function.obstacle, sampled.weight);
      for (const auto& [address, weight] : sampled.samples) {
        AnnotatedItem& item = function.items.emplace_back();
        item.item.address = address;
        item.weight = weight;
      }
    } else {
      add_items(function);
    }
    for (AnnotatedItem& item : function.items) {
      if (item.item.kind != isa::Item::Kind::data) item.source = source_at(sampled, item.item.address);
    }
    if (!has_dwarf(*sampled.file)) result_.doubts.add(sampled.about_file, UnknownReason::no_dwarf, sampled.weight);
    if (sampled.file->unverified) result_.doubts.add(sampled.about_file, std::nullopt, sampled.weight);
  }

  void add_items(AnnotatedFunction& function) {
    FoundFile& file = *function.sampled.file;
    ReadFunction read = code_.reader().read(file, *function.sampled.function);
    const ChargedItems charged = charge_items(function.sampled, read, code_.options.skid);
    function.unlisted = charged.outside;
    result_.moved += charged.moved;
    for (std::size_t i = 0; i < read.listing.items.size(); ++i) {
      AnnotatedItem& each = function.items.emplace_back();
      each.item = std::move(read.listing.items[i]);
      each.weight = charged.items[i];
      each.is_target = read.jump_targets.contains(each.item.address);
      each.access = std::move(read.accesses[i]);
      for (const std::uint64_t target : each.item.instruction.targets) {
        const auto hit = file.symbols->function_at(target);
        each.targets.push_back({target, hit ? hit->function : nullptr});
      }
      if (each.item.kind == isa::Item::Kind::undecoded) ++function.undecoded;
    }
  }

  void look_beyond_samples() {
    std::set<std::string> names;
    const auto files = code_.all_files();
    for (SampledFunction file : files) {
      if (!file.file->symbols) continue;
      for (const ElfFunction* function : file.file->symbols->functions()) {
        file.function = function;
        if (!is_wanted(function->name)) {
          names.insert(function->name.substr(0, function->name.find('(', 1)));
        } else if (result_.functions.size() < Annotation::most_unsampled) {
          add_function(file);
        } else {
          ++result_.left_out;
        }
      }
    }
    find_inlined_copies();
    if (!result_.functions.empty()) return;

    for (const auto& symbol : code_.unplaced_by_symbol) names.insert(symbol.first);
    names.erase("");
    result_.near_names = near_names(name_, {names.begin(), names.end()});
    std::erase_if(result_.near_names, [&](const std::string& name) { return !names.contains(name); });
    for (const auto& [doubt, weight] : code_.unplaced_by_symbol[""].list()) {
      if (!describe(*doubt.reason).remedy.empty()) result_.doubts.add(doubt, doubt.reason, weight);
    }
  }

  void find_inlined_copies() {
    for (const SampledFunction& sampled : code_.functions) {
      const auto is_in_copy = [&](const auto& sample) {
        return std::ranges::any_of(frames_at(sampled, sample.first),
                                   [&](const SourceFrame& frame) { return is_wanted(frame.function); });
      };
      if (std::ranges::any_of(sampled.samples, is_in_copy)) result_.inlined_into.push_back(sampled.function->name);
    }
  }

  SampledCode& code_;
  std::string name_;
  SourceText text_;
  std::map<const FoundFile*, SourceIndex> sources_;
  Annotation result_;
};

}  // namespace

Annotation annotate(SampledCode& code, std::string_view symbol) { return Annotator{code, symbol}.run(); }

}  // namespace sonde
