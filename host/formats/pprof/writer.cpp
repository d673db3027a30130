#include "host/formats/pprof/writer.hpp"

#include <algorithm>
#include <cerrno>

#include <zlib.h>

#include "common/abi/file_identity.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/pass/interner.hpp"

namespace sonde::pprof {
namespace {

std::uint64_t length_of(const Mapping& mapping) { return value_of(mapping.end) - value_of(mapping.start); }

std::uint64_t first_position(const Mapping& mapping) {
  return mapping.name->kind == MapKind::kernel ? value_of(mapping.start) : mapping.offset;
}

// IDs start at 1. The marks of cuts follow the places.
std::uint64_t location_of_cut(const NamedStacks& named, CutReason cut) {
  return named.places.size() + 1 + static_cast<std::uint64_t>(cut);
}

struct UsedMapping {
  const Mapping* mapping = nullptr;
  std::uint64_t samples = 0;  // With any frame in it, counted for each.
  bool has_lines = false;

  // pprof takes the first mapping for the program.
  auto rank() const {
    const bool is_program =
        mapping->name->kind == MapKind::file && mapping->name->path.find(".so") == std::string::npos;
    return std::tuple{!is_program, UINT64_MAX - samples, mapping->origin};
  }
};

void write_mapping(std::uint64_t id, const UsedMapping& used, const FileTable& files, ProfileFile& out) {
  const Mapping& mapping = *used.mapping;
  out.add_message<MappingField>(ProfileField::mapping, [&](auto& message) {
    message.add_uint64(MappingField::id, id);
    message.add_uint64(MappingField::memory_start, value_of(mapping.start));
    message.add_uint64(MappingField::memory_limit, value_of(mapping.end));
    message.add_uint64(MappingField::file_offset, mapping.offset);
    message.add_int64(MappingField::filename, out.text(mapping.name->path));
    message.add_int64(MappingField::build_id, out.text(to_hex(gnu_build_id(files.at(mapping.file).build_id))));
    // Even where there are no names: pprof would take them from the workstation's file at the device's path.
    message.add_bool(MappingField::has_functions, true);
    for (const auto field :
         {MappingField::has_filenames, MappingField::has_line_numbers, MappingField::has_inline_frames}) {
      message.add_bool(field, used.has_lines);
    }
  });
}

using FunctionInFile = std::pair<std::uint32_t, std::uint32_t>;  // pprof's lines have no file of their own.

void write_location(std::uint64_t id, const Place& place, std::uint64_t mapping_id, std::uint64_t address,
                    Interner<FunctionInFile>& functions, ProfileFile& out) {
  out.add_message<LocationField>(ProfileField::location, [&](auto& message) {
    message.add_uint64(LocationField::id, id);
    message.add_uint64(LocationField::mapping_id, mapping_id);
    message.add_uint64(LocationField::address, address);
    for (std::size_t i = place.frames.size(); i-- > 0;) {
      protozero::pbf_builder<LineField> line{message, LocationField::line};
      line.add_uint64(LineField::function_id, functions.intern({place.frames[i].function, place.lines[i].file}) + 1ULL);
      line.add_int64(LineField::line, place.lines[i].line);
    }
  });
}

}  // namespace

ProfileFile::ProfileFile(const std::string& path) : path_{path}, file_{gzopen(path.c_str(), "wbe"), gzclose} {
  if (const int error = errno; !file_) throw system_failure("write " + path_, error);
  text("");
}

std::int64_t ProfileFile::text(std::string_view raw) {
  const auto [entry, is_new] = texts_.try_emplace(printable(raw), static_cast<std::int64_t>(texts_.size()));
  if (is_new) add_bytes(ProfileField::string_table, entry->first);
  return entry->second;
}

void ProfileFile::add_number(ProfileField field, std::int64_t number) {
  std::string encoded;
  protozero::pbf_builder<ProfileField>{encoded}.add_int64(field, number);
  write(encoded);
}

void ProfileFile::add_bytes(ProfileField field, const std::string& bytes) {
  std::string encoded;
  protozero::pbf_builder<ProfileField>{encoded}.add_bytes(field, bytes);
  write(encoded);
}

void ProfileFile::write(const std::string& bytes) {
  const auto written = gzfwrite(bytes.data(), 1, bytes.size(), file_.get());
  if (const int error = errno; written != bytes.size()) throw system_failure("write " + path_, error);
}

void ProfileFile::finish() {
  const int result = gzclose(file_.release());
  if (const int error = errno; result != Z_OK) throw system_failure("write " + path_, error);
}

void CodeTables::add(const Mapping& added) {
  Mapping& kept = mappings_.try_emplace({added.file, first_position(added)}, added).first->second;
  if (length_of(added) > length_of(kept)) kept = added;
}

const Mapping* CodeTables::mapping_of(const Place& place) const {
  if (!place.file || !place.position) return nullptr;
  const FileId file{*place.file};
  // Maps of one file seldom overlap. The limit keeps a file with very many from taking quadratic time.
  constexpr int most_tries = 64;
  auto entry = mappings_.upper_bound({file, *place.position});
  for (int tries = 0; tries < most_tries && entry != mappings_.begin() && (--entry)->first.first == file; ++tries) {
    if (*place.position - entry->first.second < length_of(entry->second)) return &entry->second;
  }
  return nullptr;
}

void CodeTables::write(const NamedStacks& named, const std::vector<std::uint64_t>& samples, const FileTable& files,
                       ProfileFile& out) const {
  std::vector<std::uint64_t> place_samples(named.places.size());
  for (std::size_t i = 0; i < samples.size(); ++i) {
    for (const auto place : named.stacks[i].places) place_samples[place] += samples[i];
  }
  std::map<const Mapping*, UsedMapping> used;
  for (std::size_t i = 0; i < named.places.size(); ++i) {
    const Mapping* mapping = mapping_of(named.places[i]);
    if (mapping == nullptr) continue;
    UsedMapping& use = used[mapping];
    use = {mapping, use.samples + place_samples[i], use.has_lines || named.places[i].lines.front().line != 0};
  }
  std::vector<UsedMapping> ranked;
  ranked.reserve(used.size());
  for (const auto& entry : used) ranked.push_back(entry.second);
  std::ranges::sort(ranked, {}, [](const UsedMapping& use) { return use.rank(); });
  std::map<const Mapping*, std::uint64_t> ids{{nullptr, 0}};
  for (std::size_t i = 0; i < ranked.size(); ++i) write_mapping(ids[ranked[i].mapping] = i + 1, ranked[i], files, out);

  Interner<FunctionInFile> functions;
  for (std::size_t i = 0; i < named.places.size(); ++i) {
    const Place& place = named.places[i];
    const Mapping* mapping = mapping_of(place);
    auto address = place.position.value_or(0);
    if (mapping != nullptr) address += value_of(mapping->start) - first_position(*mapping);
    write_location(i + 1, place, ids[mapping], mapping == nullptr && place.file ? 0 : address, functions, out);
  }
  for (const auto& [cut, mark] : named.cut_marks) {
    write_location(location_of_cut(named, cut), {{{mark}}, {{}}, {}}, 0, 0, functions, out);
  }

  std::uint64_t id = 0;
  for (const FunctionInFile& function : functions.take()) {
    // With a system name that equals it, pprof would strip from a name whatever stands in <> or ().
    out.add_message<FunctionField>(ProfileField::function, [&](auto& message) {
      message.add_uint64(FunctionField::id, ++id);
      message.add_int64(FunctionField::name, out.text(named.functions[function.first].label));
      message.add_int64(FunctionField::filename, out.text(named.source_files[function.second]));
    });
  }
}

std::vector<std::uint64_t> CodeTables::locations_of(const NamedStacks& named, const PlaceStack& stack) {
  std::vector<std::uint64_t> ids;
  ids.reserve(stack.places.size() + 1);
  for (const std::uint64_t place : stack.places) ids.push_back(place + 1);
  if (stack.cut) ids.push_back(location_of_cut(named, *stack.cut));
  return ids;
}

}  // namespace sonde::pprof
