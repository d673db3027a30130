#pragma once

#include <memory>
#include <vector>

#include "host/model/record.hpp"

namespace sonde {

// Records that are already in order among themselves: one CPU's pages, say.
class Run {
 public:
  virtual ~Run() = default;
  // Null at the end. The record lasts until the next call.
  virtual const Record* next() = 0;
};

// Merges runs by time. Ties go to the lower CPU, as in the kernel's own text, then to the run added first.
class Merge {
 public:
  // The run is left unread, and so may stay compressed, until the merge reaches `first_time_ns`.
  void add(std::unique_ptr<Run> run, std::uint64_t first_time_ns);

  // The earliest record, unless it is later than `limit_ns`. It lasts until the next call.
  const Record* next(std::uint64_t limit_ns = UINT64_MAX);

 private:
  struct Key {
    std::uint64_t time_ns = 0;
    std::uint64_t rank = 0;  // 0 until the run is opened, 1 for a record without a CPU, then the CPUs.
    std::uint64_t sequence = 0;
    bool is_before(const Key& other) const {
      if (time_ns != other.time_ns) return time_ns < other.time_ns;
      return rank != other.rank ? rank < other.rank : sequence < other.sequence;
    }
  };
  struct Head {
    void swap(Head& other) noexcept {
      std::swap(key, other.key);
      std::swap(record, other.record);
      run.swap(other.run);
    }

    Key key;
    const Record* record = nullptr;
    std::unique_ptr<Run> run;
  };
  void advance_first();
  void sink_first();

  std::vector<Head> heap_;  // Earliest first.
  std::uint64_t runs_added_ = 0;
  bool first_was_taken_ = false;
};

}  // namespace sonde
