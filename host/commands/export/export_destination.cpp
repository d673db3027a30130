#include "host/commands/export/export_destination.hpp"

#include <fcntl.h>

#include <filesystem>

#include "common/base/error.hpp"
#include "common/base/ids.hpp"

namespace sonde {

ExportDestination::ExportDestination(const std::string& path) : output_{path} {
  if (!output_.is_plain_file()) {
    std::error_code absent;
    const auto folder = std::filesystem::temp_directory_path(absent);
    if (absent) throw SetupError{"there is no folder for temporary files", "set TMPDIR to one"};
    temporary_.emplace(folder / ("sonde-" + new_uuid()));
  }
  removal_.emplace(this->path());
}

void ExportDestination::commit() {
  if (temporary_) copy_to_output();
  output_.commit();
  if (!temporary_) removal_.reset();
}

void ExportDestination::copy_to_output() {
  const auto file = File::open(path(), O_RDONLY);
  for (Bytes piece(1 << 16);;) {
    const auto size = file.read_some(piece);
    if (const int error = errno; !size) throw system_failure("read " + path(), error);
    if (*size == 0) return;
    output_.write(ByteView{piece}.first(*size));
  }
}

}  // namespace sonde
