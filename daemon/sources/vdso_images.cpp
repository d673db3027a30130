#include "daemon/sources/vdso_images.hpp"

#include <elf.h>
#include <fcntl.h>

#include "common/base/file.hpp"
#include "daemon/sources/elf_build_id.hpp"

namespace sonde {

void VdsoImages::observe(std::int32_t task, const wire::Mapping& map) {
  if (map.path != wire::Image::vdso_path || map.end - map.start > wire::Image::largest) return;
  const bool wide = wire::Image::is_wide(map.end);
  if (known_[wide ? 1 : 0]) return;
  const File memory = File::try_open("/proc/" + std::to_string(task) + "/mem", O_RDONLY);
  Bytes bytes(static_cast<std::size_t>(map.end - map.start));
  // The process may have gone, or run another program by now. The next one will do.
  if (!memory || memory.read_at(map.start, bytes) != bytes.size() || bytes.size() < EI_NIDENT) return;
  if (!as_text(bytes).starts_with(ELFMAG) || (bytes[EI_CLASS] == ELFCLASS64) != wide) return;
  auto build_id = elf_build_id([&](std::uint64_t offset, std::size_t size) {
    const auto rest = ByteView{bytes}.subspan(static_cast<std::size_t>(std::min<std::uint64_t>(offset, bytes.size())));
    const auto range = rest.first(std::min(size, rest.size()));
    return Bytes{range.begin(), range.end()};
  });
  known_[wide ? 1 : 0] = true;
  found_.push_back({wide, std::move(build_id), std::move(bytes)});
}

}  // namespace sonde
