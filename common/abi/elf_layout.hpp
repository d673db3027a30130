#pragma once

#include <functional>

#include "common/abi/target.hpp"
#include "common/base/file.hpp"

namespace sonde {

// Gives up to `size` bytes of a file.
using ReadRange = std::function<Bytes(std::uint64_t offset, std::size_t size)>;
// These keep the reference, and the view.
ReadRange ranges_of(const File& file);
ReadRange ranges_of(ByteView bytes);

// Where the parts of an ELF file lie, for either class and byte order. The daemon has no libelf.
class ElfLayout {
 public:
  static constexpr std::size_t most_segments = 64;
  static constexpr std::size_t most_sections = 512;

  struct Part {
    std::uint64_t type = 0;
    std::uint64_t flags = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;  // In the file.
    std::uint64_t address = 0;
    std::uint64_t alignment = 0;
  };

  // Nothing if it is not ELF.
  static std::optional<ElfLayout> open(ReadRange read);

  std::endian byte_order() const { return abi_.byte_order; }
  // Of the file's header and the program headers, if those follow it.
  std::uint64_t headers_end() const;
  std::vector<Part> segments() const;
  std::vector<Part> sections() const;

 private:
  ElfLayout(ReadRange read, Bytes header, TargetAbi abi)
      : read_{std::move(read)}, header_{std::move(header)}, abi_{abi} {}

  ReadRange read_;
  Bytes header_;
  TargetAbi abi_;
};

}  // namespace sonde
