#include "host/commands/annotate/annotation.hpp"

#include <sys/stat.h>

#include "common/base/typed_names.hpp"
#include "host/code/symbols/demangle.hpp"
#include "host/code/symbols/search_paths.hpp"
#include "host/code/symbols/source_index.hpp"
#include "host/output/short_name.hpp"

namespace sonde {
namespace {

// The lines of the source files that are at hand: at their paths in a sysroot, or else on the host.
class SourceText {
 public:
  static constexpr std::size_t largest_file = 32 << 20;
  static constexpr std::size_t longest_line = 400;  // A longer one is cut.

  explicit SourceText(std::vector<std::string> sysroots) : roots_{std::move(sysroots)} {}

  // Counted from 1, and without its line end.
  std::optional<std::string> line(const std::string& path, std::uint32_t number);

 private:
  struct Lines {
    std::string text;
    std::vector<std::uint32_t> starts;
  };

  std::vector<std::string> roots_;
  std::map<std::string, Lines> files_;
};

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

class Annotator {
 public:
  Annotator(SampledCode& code, std::string_view symbol)
      : code_{code}, name_{demangled(symbol)}, text_{code.options.stacks.symbols.sysroots} {}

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
    if (short_name(label) == name_) return true;
    if (!label.starts_with(name_)) return false;
    label.remove_prefix(name_.size());
    return label.empty() || label.starts_with('(') || label.starts_with('.') || label.starts_with(" [clone ");
  }

  std::vector<SourceFrame> frames_at(const SampledFunction& sampled, std::uint64_t address) {
    if (!sampled.file->debug) return {};
    auto& index = sources_.try_emplace(sampled.file, *sampled.file->debug).first->second;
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
