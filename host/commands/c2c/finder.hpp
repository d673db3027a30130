#pragma once

#include <deque>

#include "host/commands/c2c/contention.hpp"
#include "host/pass/pass.hpp"

namespace sonde {

struct ContentionOptions {
  std::optional<std::uint32_t> line_size;  // As choose_line_size() takes it.
  // Only the lines that hold this address in some process, contended or not.
  std::optional<TargetAddress> address;
};

// Keeps every access until the end, since any line may yet turn out to be contended. Only those that do get tables.
class ContentionFinder final : public Observer {
 public:
  ContentionFinder(Pass& pass, const ContentionOptions& options);

  void on_sample(const Record& record, const Sample& sample) override;
  // The result refers to the pass's machine.
  Contention finish();

 private:
  // What many accesses have in common, so that each takes little room.
  struct AccessSite {
    AccessingThread thread;
    std::optional<TargetAddress> code_address;
    CodeLocation location;
    std::uint32_t space = 0;
    std::uint64_t address_bias = 0;  // Added to a position, gives the address.
    MemoryKind kind = MemoryKind::unknown;
    const MapName* map = nullptr;
    std::optional<std::string> comm;
    friend auto operator<=>(const AccessSite&, const AccessSite&) = default;
  };

  struct KeptAccess {
    std::uint64_t position = 0;
    std::uint64_t weight = 0;
    std::uint64_t period = 1;
    std::uint32_t site = 0;
    std::optional<std::uint32_t> cpu;
    DataSource source;
  };

  using LineKey = std::pair<std::uint32_t, std::uint64_t>;  // Space and position.
  using DetailKey = std::tuple<std::size_t, std::uint32_t, AccessingThread, std::optional<TargetAddress>, CodeLocation>;

  void keep_access(const Record& record, const Sample& sample, const DataSource& source);
  std::uint64_t line_start(std::uint64_t position) const {
    return position & ~std::uint64_t{result_.line_size.bytes - 1};
  }
  LineKey line_of(const KeptAccess& access) const;
  TargetAddress line_address(const KeptAccess& access) const;
  void gather_lines();
  void add_to_line(std::size_t index, const KeptAccess& access);
  void name_and_judge();

  Pass& pass_;
  ContentionOptions options_;
  DataPlaces places_;
  Interner<AccessSite> site_numbers_;
  std::vector<AccessSite> sites_;
  std::deque<KeptAccess> accesses_;
  std::map<DetailKey, std::size_t> details_;
  Contention result_;
};

}  // namespace sonde
