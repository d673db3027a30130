#pragma once

#include <map>
#include <set>

#include "host/code/listing/lister.hpp"
#include "host/code/symbols/file_search.hpp"
#include "host/code/types/data_typer.hpp"

namespace sonde {

// A function's instructions, and the data that each touches.
struct ReadFunction {
  isa::Listing listing;
  std::vector<std::optional<DataAccess>> accesses;  // One for each item.
  std::set<std::uint64_t> jump_targets;

  // The item that covers an address.
  std::optional<std::size_t> item_at(std::uint64_t address) const;
  // The instruction that must have run just before an item. Nothing after a call, or where a branch may have led to it.
  std::optional<std::size_t> item_before(std::size_t item) const;
};

bool has_dwarf(const FoundFile& file);

// Reads functions, with one lister and one typer for each file. The files must outlast it, and it must outlast the
// types that it gives.
class CodeReader {
 public:
  // Why a file's instructions cannot be read.
  std::optional<UnknownReason> obstacle(const FoundFile& file);
  // Empty if there is an obstacle.
  ReadFunction read(const FoundFile& file, const ElfFunction& function);

 private:
  struct Tools {
    std::unique_ptr<Lister> lister;
    std::optional<DataTyper> typer;
  };
  std::map<const FoundFile*, Tools> tools_;
};

}  // namespace sonde
