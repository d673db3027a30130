#pragma once

#include "host/formats/pprof/file.hpp"
#include "host/model/machine.hpp"
#include "host/pass/stacks.hpp"

namespace sonde::pprof {

// A profile's mappings, locations and functions. All processes share a place, so it gets the address that it had in
// the first map of its file.
class CodeTables {
 public:
  // Takes every record, after the machine has.
  void apply(const Record& record, const Machine& machine);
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
