#pragma once

#include <variant>
#include <vector>

#include "host/decode/perf/record_decoder.hpp"

namespace sonde {

// A record that waits for its turn, still in the target's layout.
struct HeldPerfRecord {
  std::uint32_t type = 0;
  std::uint16_t misc = 0;
  bool synthesized = false;
  const PerfLayout* layout = nullptr;
  Bytes body;
};

// Puts records in time order. The recorder copies one CPU's ring after another, so the file is in order only roughly.
class PerfDataQueue {
 public:
  // Beyond this the earliest record goes out, whether or not an earlier one may follow.
  static constexpr std::size_t most_bytes = std::size_t{64} << 20;

  using Item = std::variant<HeldPerfRecord, Loss>;
  struct Entry {
    std::uint64_t time_ns = 0;
    std::uint64_t sequence = 0;
    Item item;
  };

  void push(Item item, std::uint64_t time_ns);
  // For an item whose place in the file is all that tells its time.
  void push_untimed(Item item);
  // The recorder has been round all the rings once more.
  void finish_round();
  void finish();

  // The earliest entry, if it is due.
  std::optional<Entry> pop();

  std::uint64_t latest_ns() const { return latest_ns_; }

 private:
  void insert(Entry entry);
  void place_untimed(std::uint64_t time_ns);

  std::vector<Entry> heap_;
  std::vector<Entry> untimed_;
  std::size_t bytes_ = 0;
  std::uint64_t pushed_ = 0;
  std::uint64_t previous_ns_ = 0;
  std::uint64_t latest_ns_ = 0;
  std::uint64_t this_round_ns_ = 0;
  std::uint64_t last_round_ns_ = 0;
  std::uint64_t due_ns_ = 0;
};

}  // namespace sonde
