#include "host/formats/pprof/file.hpp"

#include <cerrno>

#include <zlib.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde::pprof {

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

}  // namespace sonde::pprof
