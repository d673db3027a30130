// Input: a .dwo file or a package, or the index of a package.
#include <cstdlib>

#include "host/code/symbols/split_file.hpp"

// libelf 0.188 does not free the section names that elf_strptr has read from some damaged files.
extern "C" const char* __lsan_default_suppressions() { return "leak:libelf.so"; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  for (const auto order : {std::endian::little, std::endian::big}) {
    if (read_package_index({data, size}, order).size() > size) std::abort();
  }
  auto elf = ElfFile::open(Bytes{data, data + size});
  if (!elf) return 0;
  const SplitFile file{std::move(*elf)};
  auto ids = file.unit_ids();
  ids.resize(std::min<std::size_t>(ids.size(), 8));
  for (const auto id : ids) {
    Bytes image = file.image_of(id);
    if (image.empty()) continue;
    auto unit = ElfFile::open(std::move(image));
    if (!unit || unit->lacks_its_sections()) std::abort();
    SplitFile{std::move(*unit)}.unit_ids();
  }
  return 0;
}
