#include "host/code/symbols/go_table.hpp"

#include <algorithm>
#include <array>

#include "host/code/symbols/dynamic_table.hpp"

// The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's src/runtime.
namespace sonde {
namespace {

constexpr std::uint32_t go116_magic = 0xffff'fffa;
constexpr std::uint32_t go118_magic = 0xffff'fff0;
constexpr std::uint32_t go120_magic = 0xffff'fff1;

bool is_go_magic(std::uint64_t word) { return word == go116_magic || word == go118_magic || word == go120_magic; }

// Words of moduledata. Releases have added fields between these and the later ones, and kept the magic.
constexpr std::uint64_t go_last_pc_word = 21;
constexpr std::uint64_t go_text_word = 22;
constexpr std::uint64_t go_first_moving_word = 36;
constexpr std::uint64_t go_last_moving_word = 52;

constexpr std::uint64_t go_inline_index_table = 2;
constexpr std::uint64_t go_inline_tree_datum = 3;

constexpr std::size_t most_go_headers = 16;  // A program may hold other programs as data.
constexpr std::size_t most_go_text_sections = 256;
constexpr std::size_t most_go_inlined_frames = 256;
constexpr std::size_t longest_go_value_table = 1 << 20;

std::uint32_t go_varint(Cursor& cursor) {
  std::uint32_t value = 0;
  for (unsigned shift = 0; shift < 32; shift += 7) {
    const auto byte = cursor.u8();
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

ByteView go_bytes_after(ByteView bytes, std::uint64_t offset, std::size_t most) {
  if (offset >= bytes.size()) return {};
  const auto rest = bytes.subspan(static_cast<std::size_t>(offset));
  return rest.first(std::min(rest.size(), most));
}

// Nothing unless a string starts there.
std::optional<std::string_view> go_string_at(ByteView strings, std::uint64_t offset) {
  const auto text = text_before_nul(go_bytes_after(strings, offset, longest_symbol_name));
  if (text.empty() || (offset != 0 && strings[static_cast<std::size_t>(offset) - 1] != 0)) return std::nullopt;
  return text;
}

// Calls `visit` with the address and the bytes of each aligned word in the file, until it returns true.
template <class Visitor>
void visit_loaded_words(const ElfFile& program, Visitor visit) {
  constexpr std::size_t most_segments = 16;
  const auto word = program.abi().word_bytes();
  auto segments = program.segments();
  segments.resize(std::min(segments.size(), most_segments));
  std::ranges::reverse(segments);  // Data comes last.
  for (const ElfSegment& segment : segments) {
    const ByteView bytes = program.bytes_from(segment.address);
    for (auto at = static_cast<std::size_t>((0 - segment.address) % word); at + 8 <= bytes.size(); at += word) {
      if (visit(segment.address + at, bytes.subspan(at, 8))) return;
    }
  }
}

// A C linker merges the table of a position-independent program into .data.rel.ro, and sstrip leaves no sections.
std::vector<std::uint64_t> go_header_candidates(const ElfFile& program) {
  const auto sections = program.sections();
  bool may_be_go = sections.empty();
  for (const ElfSection& section : sections) {
    if (section.name.ends_with(".gopclntab")) return {section.address};
    may_be_go = may_be_go || section.name == ".noptrdata" || section.name == ".go.buildinfo";
  }
  std::vector<std::uint64_t> found;
  if (!may_be_go) return found;
  const TargetAbi abi = program.abi();
  visit_loaded_words(program, [&](std::uint64_t address, ByteView bytes) {
    const auto magic = load<std::uint32_t>(bytes.data(), abi.byte_order);
    if (is_go_magic(magic) && bytes[4] == 0 && bytes[5] == 0 && bytes[6] != 0 && bytes[7] == abi.word_bytes()) {
      found.push_back(address);
    }
    return found.size() == most_go_headers;
  });
  return found;
}

}  // namespace

std::shared_ptr<const GoTable> GoTable::find(const ElfFile& program) {
  for (const auto header : go_header_candidates(program)) {
    if (GoTable table{program}; table.read(header)) return std::make_shared<const GoTable>(std::move(table));
  }
  // A debug file has the section without its bytes. Go 1.15 and before have another magic, and a later release may.
  const auto section = program.section(".gopclntab");
  const auto magic =
      section ? TargetReader{program.bytes_from(section->address), program.abi()}.unsigned_at(0, 4) : std::nullopt;
  if (is_go_magic(magic.value_or(0))) program.note_damage("Go's table of its functions cannot be read");
  return nullptr;
}

bool GoTable::read(std::uint64_t header) {
  const ByteView bytes = program_.bytes_from(header);
  Cursor cursor{bytes, program_.abi().byte_order};
  const auto next_word = [&] { return cursor.word(program_.abi().word_size); };
  const auto magic = cursor.u32();
  if (!is_go_magic(magic)) return false;
  version_ = magic == go116_magic ? Version::go116 : magic == go118_magic ? Version::go118 : Version::go120;
  cursor.u16();
  quantum_ = cursor.u8();
  if (quantum_ == 0 || cursor.u8() != word_) return false;
  count_ = next_word();
  next_word();                                  // How many files there are.
  if (version_ != Version::go116) next_word();  // Where the code starts, but not from Go 1.26 on.
  std::array<std::uint64_t, 5> offsets{};
  for (auto& offset : offsets) offset = next_word();
  if (!cursor.ok() || !std::ranges::is_sorted(offsets) || offsets.back() > bytes.size()) return false;
  if (count_ == 0 || count_ >= (bytes.size() - offsets.back()) / 8) return false;

  const auto part = [&](std::size_t which) {
    return go_bytes_after(bytes, offsets.at(which),
                          static_cast<std::size_t>(offsets.at(which + 1) - offsets.at(which)));
  };
  names_ = part(0);
  units_ = part(1);
  files_ = part(2);
  values_ = part(3);
  index_ = header + offsets.back();
  const auto module = find_module(header, header + offsets.front());
  if (!module) return false;
  if (version_ == Version::go116) return true;  // It holds pointers where later ones hold offsets.
  if (!read_text_sections(*module)) return false;
  find_function_data(*module);
  return true;
}

// moduledata opens with pointers to the table and to its names.
std::optional<std::uint64_t> GoTable::find_module(std::uint64_t header, std::uint64_t names) {
  std::optional<std::uint64_t> module;
  const std::endian order = program_.abi().byte_order;
  visit_loaded_words(program_, [&](std::uint64_t address, ByteView bytes) {
    const auto word = word_ == 4 ? load<std::uint32_t>(bytes.data(), order) : load<std::uint64_t>(bytes.data(), order);
    if (word == header && pointer_at(address + word_) == names) module = address;
    return module.has_value();
  });
  if (module) return module;
  for (const ElfRelocation& relocation : DynamicTable{program_}.other_relocations()) {
    if (relocation.symbol == 0 && relocation.addend) relocated_.emplace_back(relocation.slot, *relocation.addend);
  }
  std::ranges::sort(relocated_);
  for (const auto& [slot, value] : relocated_) {
    if (value == header && pointer_at(slot + word_) == names) return slot;
  }
  return std::nullopt;
}

// Where calls cannot span all the code, it is split, and a C linker may put veneers between the parts.
bool GoTable::read_text_sections(std::uint64_t module) {
  const auto text = pointer_at(module + go_text_word * word_);
  const auto ends_rightly = [&] { return start_of(count_) == pointer_at(module + go_last_pc_word * word_); };
  text_ = {{0, text}};
  for (auto at = go_first_moving_word; at <= go_last_moving_word && !ends_rightly(); ++at) {
    const auto map = pointer_at(module + at * word_);
    const auto size = number_at(module + (at + 1) * word_, word_);
    if (size < 2 || size > most_go_text_sections || pointer_at(map + 2 * word_) != text) continue;
    text_.resize(1);
    for (std::uint64_t i = 1; i < size; ++i) {
      text_.push_back({number_at(map + 3 * i * word_, word_), pointer_at(map + (3 * i + 2) * word_)});
    }
  }
  return ends_rightly();
}

void GoTable::find_function_data(std::uint64_t module) {
  for (auto at = go_first_moving_word; at <= go_last_moving_word; ++at) {
    function_data_ = pointer_at(module + at * word_);
    if (has_sound_inline_trees()) return;
  }
  function_data_.reset();
}

// With a wrong base, a tree hardly ever begins with a name and with a place in its own function.
bool GoTable::has_sound_inline_trees() const {
  constexpr std::size_t enough = 32;
  constexpr std::uint64_t most_tried = 4096;
  std::size_t sound = 0;
  bool has_distance = false;  // Zeros would pass for both.
  for (std::uint64_t index = 0; index < std::min(count_, most_tried) && sound < enough; ++index) {
    const auto each = function(index);
    if (!each || !inline_tree_of(*each)) continue;
    const auto call = inlined_call(*each, 0);
    if (!call) return false;
    has_distance = has_distance || call->site != each->address;
    ++sound;
  }
  return has_distance;
}

std::uint64_t GoTable::number_at(std::uint64_t address, std::size_t size) const {
  return TargetReader{program_.bytes_from(address), program_.abi()}.unsigned_at(0, size).value_or(0);
}

std::uint64_t GoTable::pointer_at(std::uint64_t address) const {
  const auto found = std::ranges::lower_bound(relocated_, std::pair{address, std::uint64_t{0}});
  return found != relocated_.end() && found->first == address ? found->second : number_at(address, word_);
}

// The index has one entry more, for the end of the last function.
std::uint64_t GoTable::start_of(std::uint64_t index) const {
  if (version_ == Version::go116) return pointer_at(index_ + 2 * word_ * index);
  const auto offset = number_at(index_ + 8 * index, 4);
  const auto section =
      std::find_if(text_.rbegin(), text_.rend(), [&](const TextSection& each) { return each.offset <= offset; });
  return section->address + (offset - section->offset);
}

// A record opens with its function's start, as the index has it.
std::optional<std::uint64_t> GoTable::record_of(std::uint64_t index) const {
  const std::size_t width = version_ == Version::go116 ? word_ : 4;
  const auto entry = index_ + 2 * index * width;
  const auto record = index_ + number_at(entry + width, width);
  const bool agrees = version_ == Version::go116 ? pointer_at(record) == pointer_at(entry)
                                                 : number_at(record, 4) == number_at(entry, 4);
  return agrees ? std::optional{record} : std::nullopt;
}

std::optional<GoFunction> GoTable::function(std::uint64_t index) const {
  const auto record = record_of(index);
  if (!record || (index + 1 < count_ && !record_of(index + 1))) {
    program_.note_damage("Go's table of its functions contradicts itself");
    return std::nullopt;
  }
  GoFunction found;
  found.address = start_of(index);
  const auto end = start_of(index + 1);
  found.size = end - found.address;
  found.record = *record;
  const auto name = go_string_at(names_, field(found, Field::name));
  if (!name || end <= found.address || found.size > program_.bytes_from(found.address).size()) return std::nullopt;
  found.name = *name;
  const auto flags = number_at(arrays_of(found) - 3, 1);
  found.is_top_frame = (flags & 1) != 0;
  found.writes_sp = (flags & 2) != 0;
  return found;
}

std::uint64_t GoTable::field(const GoFunction& function, Field which) const {
  return number_at(function.record + (version_ == Version::go116 ? word_ : 4) + 4 * static_cast<std::uint64_t>(which),
                   4);
}

// After a record come the offsets of its tables of values, and then those of its data. Its last byte counts these.
std::uint64_t GoTable::arrays_of(const GoFunction& function) const {
  return function.record + (version_ == Version::go116 ? word_ + 36 : version_ == Version::go118 ? 40 : 44);
}

std::vector<GoFunction> GoTable::functions() const {
  std::vector<GoFunction> all;
  std::uint64_t name_bytes = 0;  // Only a function and its wrapper share a name.
  for (std::uint64_t index = 0; index < count_ && name_bytes / 4 <= names_.size(); ++index) {
    const auto each = function(index);
    if (each) name_bytes += each->name.size();
    if (each && (all.empty() || each->address >= all.back().address + all.back().size)) all.push_back(*each);
  }
  return all;
}

std::optional<GoFunction> GoTable::function_at(std::uint64_t address) const {
  std::uint64_t low = 0;
  for (auto high = count_; high - low > 1;) {
    const auto middle = low + (high - low) / 2;
    (start_of(middle) <= address ? low : high) = middle;
  }
  const auto found = function(low);
  return found && address - found->address < found->size ? found : std::nullopt;
}

// Pairs of a change of the value, with its sign in the lowest bit, and the length of code that then has that value.
std::optional<std::int32_t> GoTable::value_at(const GoFunction& function, std::uint64_t table,
                                              std::uint64_t address) const {
  if (table == 0) return std::nullopt;
  Cursor cursor{go_bytes_after(values_, table, longest_go_value_table), program_.abi().byte_order};
  std::uint32_t value = UINT32_MAX;
  std::uint64_t end = 0;
  for (bool is_first = true;; is_first = false) {
    const auto change = go_varint(cursor);
    value += (change >> 1) ^ (0 - (change & 1));
    end += go_varint(cursor) * quantum_;
    if (!cursor.ok() || (change == 0 && !is_first)) return std::nullopt;
    if (address - function.address < end) return static_cast<std::int32_t>(value);
  }
}

std::optional<std::int32_t> GoTable::frame_size_at(const GoFunction& function, std::uint64_t address) const {
  return value_at(function, field(function, Field::frame_sizes), address);
}

std::optional<std::string_view> GoTable::file_at(const GoFunction& function, std::uint64_t address) const {
  const auto number = value_at(function, field(function, Field::files), address).value_or(-1);
  if (number < 0) return std::nullopt;
  const auto entry = field(function, Field::unit) + static_cast<std::uint64_t>(number);
  const auto offset = TargetReader{units_, program_.abi()}.unsigned_at(4 * entry, 4);
  return offset ? go_string_at(files_, *offset) : std::nullopt;
}

// Negative for the function's own code.
std::int32_t GoTable::inline_index_at(const GoFunction& function, std::uint64_t address) const {
  if (field(function, Field::value_tables) <= go_inline_index_table) return -1;
  return value_at(function, number_at(arrays_of(function) + 4 * go_inline_index_table, 4), address).value_or(-1);
}

std::optional<std::uint64_t> GoTable::inline_tree_of(const GoFunction& function) const {
  if (number_at(arrays_of(function) - 1, 1) <= go_inline_tree_datum) return std::nullopt;
  const auto data = arrays_of(function) + 4 * field(function, Field::value_tables);
  if (version_ == Version::go116) {
    const auto tree = pointer_at(data + (0 - data) % word_ + word_ * go_inline_tree_datum);
    return tree != 0 ? std::optional{tree} : std::nullopt;
  }
  const auto offset = number_at(data + 4 * go_inline_tree_datum, 4);
  return function_data_ && offset != UINT32_MAX ? std::optional{*function_data_ + offset} : std::nullopt;
}

std::optional<GoTable::InlinedCall> GoTable::inlined_call(const GoFunction& function, std::int32_t index) const {
  const auto tree = inline_tree_of(function);
  if (!tree) return std::nullopt;
  const bool is_short = version_ == Version::go120;
  const TargetReader calls{program_.bytes_from(*tree), program_.abi()};
  const auto at = static_cast<std::uint64_t>(index) * (is_short ? 16 : 20) + (is_short ? 4 : 12);
  const auto name = go_string_at(names_, calls.unsigned_at(at, 4).value_or(UINT64_MAX));
  const auto distance = calls.unsigned_at(at + 4, 4).value_or(UINT64_MAX);
  if (!name || distance >= function.size) return std::nullopt;
  return InlinedCall{*name, function.address + distance};
}

std::vector<SourceFrame> GoTable::frames_at(std::uint64_t address, std::optional<std::string_view> symbol) const {
  const auto found = function_at(address);
  if (!found) return {};
  std::vector<SourceFrame> frames;
  // A caller comes before its callee in the tree.
  for (std::int32_t callee = INT32_MAX; frames.size() < most_go_inlined_frames;) {
    SourceFrame& frame = frames.emplace_back();
    frame.file = file_at(*found, address);
    const auto line = value_at(*found, field(*found, Field::lines), address).value_or(0);
    if (line > 0) frame.line = static_cast<std::uint32_t>(line);
    const auto index = inline_index_at(*found, address);
    if (index < 0) {
      frame.function = symbol.value_or(found->name);
      return frames;
    }
    const auto call = index < callee ? inlined_call(*found, index) : std::nullopt;
    if (!call) break;
    frame.function = call->function;
    frame.inlined = true;
    address = call->site;
    callee = index;
  }
  return {};
}

std::vector<ElfFunction> list_go_functions(const ElfFile& program) {
  std::vector<ElfFunction> listed;
  const auto table = GoTable::find(program);
  if (!table) return listed;
  for (const GoFunction& function : table->functions()) {
    listed.push_back({function.address, function.size, std::string{function.name}});
  }
  return listed;
}

}  // namespace sonde
