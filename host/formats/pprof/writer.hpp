#pragma once

#include <cstdint>
#include <memory>
#include <protozero/pbf_builder.hpp>
#include <string>
#include <unordered_map>

#include "host/model/machine.hpp"
#include "host/pass/stacks.hpp"

struct gzFile_s;

// The messages of proto/profile.proto in github.com/google/pprof.
namespace sonde::pprof {

enum class ProfileField : protozero::pbf_tag_type {
  sample_type = 1,
  sample = 2,
  mapping = 3,
  location = 4,
  function = 5,
  string_table = 6,
  time_nanos = 9,
  duration_nanos = 10,
  period_type = 11,
  period = 12,
  comment = 13,
  default_sample_type = 14,
};
enum class ValueTypeField : protozero::pbf_tag_type { type = 1, unit = 2 };
enum class SampleField : protozero::pbf_tag_type { location_id = 1, value = 2, label = 3 };
enum class LabelField : protozero::pbf_tag_type { key = 1, str = 2 };
enum class MappingField : protozero::pbf_tag_type {
  id = 1,
  memory_start = 2,
  memory_limit = 3,
  file_offset = 4,
  filename = 5,
  build_id = 6,
  has_functions = 7,
  has_filenames = 8,
  has_line_numbers = 9,
  has_inline_frames = 10,
};
enum class LocationField : protozero::pbf_tag_type { id = 1, mapping_id = 2, address = 3, line = 4 };
enum class LineField : protozero::pbf_tag_type { function_id = 1, line = 2 };
enum class FunctionField : protozero::pbf_tag_type { id = 1, name = 2, filename = 4 };

// A gzipped Profile, written field by field. Failures throw. End with finish().
class ProfileFile {
 public:
  explicit ProfileFile(const std::string& path);

  // The text's index in the string table. It is made printable, since pprof prints it as it is.
  std::int64_t text(std::string_view raw);
  void add_number(ProfileField field, std::int64_t number);
  // `fill` is given the message's builder, and may call text().
  template <class Field, class Fill>
  void add_message(ProfileField field, const Fill& fill) {
    std::string bytes;
    protozero::pbf_builder<Field> message{bytes};
    fill(message);
    add_bytes(field, bytes);
  }
  void finish();

 private:
  void add_bytes(ProfileField field, const std::string& bytes);
  void write(const std::string& bytes);

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::unordered_map<std::string, std::int64_t> texts_;
};

// A profile's mappings, locations and functions. All processes share a place, so it gets the address that it had in
// the first map of its file.
class CodeTables {
 public:
  void add(const Mapping& added);
  // `samples` has the number of samples of each stack.
  void write(const NamedStacks& named, const std::vector<std::uint64_t>& samples, const FileTable& files,
             ProfileFile& out) const;

  // Innermost first. A cut stack ends in the mark of its cut.
  static std::vector<std::uint64_t> locations_of(const NamedStacks& named, const PlaceStack& stack);

 private:
  const Mapping* mapping_of(const Place& place) const;

  // By file and by the position that their start has in a Place.
  std::map<std::pair<FileId, std::uint64_t>, Mapping> mappings_;
};

}  // namespace sonde::pprof
