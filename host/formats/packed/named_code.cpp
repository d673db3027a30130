#include "host/formats/packed/named_code.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/formats/packed/protobuf.hpp"

namespace sonde::packed {
namespace {

template <class Reason>
std::string_view name_of_reason(Reason reason) {
  return describe(reason).name;
}

constexpr std::size_t any_byte = 256;

}  // namespace

void NamedCode::locate_new_code(const Machine& machine, std::optional<std::int32_t> pid) {
  for (auto index = first_of_sample_; index < end_of_sample_; ++index) {
    const Naming& naming = namings_[index];
    located_[locate(machine, pid, naming.mode, naming.address)] = &naming;
  }
}

CodeName NamedCode::name(const CodeLocation& location) const {
  if (const auto found = located_.find(location); found != located_.end()) return found->second->name;
  if (!location.position) return unnamed(UnknownReason::no_address);
  return location.file ? unnamed(UnknownReason::not_found, location.name->path) : unnamed(UnknownReason::no_map);
}

std::vector<SourceFrame> NamedCode::source(const CodeLocation& location) const {
  const auto found = located_.find(location);
  return found != located_.end() ? found->second->source : std::vector<SourceFrame>{};
}

std::optional<std::uint64_t> NamedCode::function_start(const CodeLocation& location) const {
  const auto found = located_.find(location);
  return found != located_.end() ? found->second->function_start : std::nullopt;
}

void NamedCode::add_word(std::string_view text) {
  word_bytes_ += text.size() + word_overhead;
  require_sound(word_bytes_ <= most_word_bytes);
  words_.push_back({std::string{text}});
}

NamedCode::Spelling& NamedCode::word(std::uint64_t number) {
  require_sound(number < words_.size());
  return words_[static_cast<std::size_t>(number)];
}

std::optional<std::string_view> NamedCode::text_of(std::optional<Word> number) {
  return number ? std::optional<std::string_view>{word(*number).text} : std::nullopt;
}

template <class Enum>
Enum NamedCode::enumerator(std::uint64_t number, std::size_t count, std::string_view (*name)(Enum)) {
  constexpr std::size_t longest_shown = 64;
  Spelling& spelling = word(number);
  require_sound(!spelling.text.empty());
  const auto fits = [&](std::size_t value) { return value < count && name(static_cast<Enum>(value)) == spelling.text; };
  if (spelling.enumerator && fits(*spelling.enumerator)) return static_cast<Enum>(*spelling.enumerator);
  for (std::size_t value = 0; value < count; ++value) {
    if (fits(value)) return static_cast<Enum>(spelling.enumerator.emplace(static_cast<std::uint8_t>(value)));
  }
  throw SetupError{"the recording was packed by a later version, which says '" +
                       printable(spelling.text.substr(0, longest_shown)) + "' of a stack",
                   "upgrade Sonde here"};
}

void NamedCode::add_code(const StoredCode& stored) {
  require_sound(stored.mode <= CpuMode::guest_user && stored.symbol.has_value() != stored.reason.has_value());
  require_sound((stored.file || !stored.symbol) && stored.source.size() <= most_source_frames);
  require_sound(stored.renames ? *stored.renames < namings_.size() : namings_.size() < most_code_entries);
  CodeName name;
  name.file = text_of(stored.file);
  name.symbol = text_of(stored.symbol);
  name.offset = stored.offset;
  if (stored.reason) name.reason = enumerator(*stored.reason, any_byte, name_of_reason<UnknownReason>);
  if (stored.searched) {
    FoundFile& found = searches_[{stored.unverified, stored.found_build_id, stored.found_path}];
    if (stored.found_path && found.host_path.empty()) found.host_path = word(*stored.found_path).text;
    found.unverified = stored.unverified;
    found.host_build_id = stored.found_build_id;
    name.search = &found;
  }
  std::vector<SourceFrame> source;
  source.reserve(stored.source.size());
  for (const StoredSource& frame : stored.source) {
    source.push_back({word(frame.function).text, text_of(frame.file), frame.line, frame.inlined});
  }
  Naming& naming =
      stored.renames ? namings_[*stored.renames] : namings_.emplace_back(Naming{stored.mode, stored.address});
  naming.name = name;
  naming.function_start = stored.function_start;
  naming.source = std::move(source);
}

void NamedCode::set_stack(const StoredStack& stored) {
  first_of_sample_ = std::exchange(end_of_sample_, namings_.size());
  stack_.frames.clear();
  for (auto rest = stored.frames; !rest.empty();) {
    const TargetAddress address{take_varint(rest)};
    const auto flags = take_varint(rest);
    require_sound(flags / 2 <= static_cast<unsigned>(CpuMode::guest_user) && stack_.frames.size() < most_stored_frames);
    stack_.frames.push_back({address, static_cast<CpuMode>(flags / 2), flags % 2 != 0});
  }
  stack_.methods.clear();
  for (auto rest = stored.methods; !rest.empty();) {
    require_sound(stack_.methods.size() < most_stored_frames);
    stack_.methods.push_back(enumerator<UnwindMethod>(take_varint(rest), unwind_method_count, name_of));
  }
  stack_.cut.reset();
  if (stored.cut) stack_.cut = enumerator(*stored.cut, any_byte, name_of_reason<CutReason>);
  stack_.unchecked_caller = stored.unchecked_caller;
  stack_.reaches_entry = stored.reaches_entry;
  stack_.need = {stored.size_enough.value_or(0), stored.size_too_small.value_or(0)};
}

}  // namespace sonde::packed
