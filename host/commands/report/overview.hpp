#pragma once

#include <string>
#include <vector>

#include "host/commands/report/profile.hpp"

// The three answers of a report's first screen: who, in which functions, and through which callers.
// Lists are largest first.
namespace sonde {

// The processes that have one name or, by thread, the threads of one process that do.
struct OwnerRow {
  std::string name;
  Weight weight;
  std::vector<std::optional<std::int32_t>> pids;
  std::vector<Weighed<std::string>> threads;  // By name.
};

// A symbol's samples, in all threads unless those are kept apart.
struct SymbolRow {
  std::uint32_t function = 0;
  Weight weight;
  Weight total;                                 // With all that it called.
  std::vector<Weighed<std::uint32_t>> owners;   // Into Overview::owners().
  std::vector<Weighed<std::uint32_t>> inlined;  // The parts that fell in inlined functions.
};

// The samples that an owner's calls led to along one path, and that no longer path in the list has.
struct PathRow {
  std::uint32_t owner = 0;
  std::vector<std::uint32_t> functions;  // Innermost first.
  Weight weight;
  bool is_rest = false;  // The list has such a longer path.
};

class Overview {
 public:
  // Keeps the references. No path is smaller than `least_amount`.
  Overview(const Profile& profile, const CounterProfile& counter, bool by_thread, std::uint64_t least_amount);

  const std::vector<OwnerRow>& owners() const { return owners_; }
  const std::vector<SymbolRow>& symbols() const { return symbols_; }
  // The longest paths that `most` rows have room for. Where samples are spread thin, their paths end at the caller
  // that they share.
  std::vector<PathRow> paths(std::size_t most) const;

 private:
  struct PathNode {
    std::optional<std::size_t> parent;  // An earlier node. A root stands for its owner, and has no function.
    std::uint32_t owner = 0;
    std::uint32_t function = 0;
    Weight weight;
  };

  void add_owners();
  void add_symbols();
  void add_path_nodes();
  std::size_t end_of(const std::vector<NamedFrame>& path) const;
  std::vector<PathRow> paths_from(std::uint64_t least_amount) const;

  const Profile& profile_;
  const CounterProfile& counter_;
  bool by_thread_;
  std::uint64_t least_amount_;
  std::vector<OwnerRow> owners_;
  std::vector<std::uint32_t> owner_of_;  // By ThreadGroup.
  std::vector<SymbolRow> symbols_;
  std::vector<PathNode> nodes_;
};

}  // namespace sonde
