#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/ftrace/event_catalog.hpp"
#include "host/model/device.hpp"
#include "host/model/kernel_symbols.hpp"
#include "host/model/record.hpp"

namespace sonde {

// Why a flight recorder kept this piece of time.
struct SnapshotFacts {
  std::string cause;  // Text from the device.
  std::uint64_t cause_ns = 0;
  std::uint64_t from_ns = 0;
  std::uint64_t until_ns = 0;
  std::uint64_t skipped_before = 0;  // Triggers that got no snapshot of their own.
  std::uint64_t skipped_during = 0;
};

// How whole the input was. Final once the last record has been read.
struct ReadStatus {
  bool complete = false;
  std::string cut_reason;            // Why it is not complete: "it ends inside a frame".
  std::vector<std::string> notices;  // What the recorder wanted its user to know. Text from the device.
  // What was passed over or out of order, by a plural phrase: {"frames of unknown type", 3}.
  std::map<std::string, std::uint64_t> irregular;
  bool damaged = false;  // It has its end, but not all of its middle.
  std::optional<SnapshotFacts> snapshot{};
};

// A recording of any kind, as records in time order. Damage costs only itself and shows in status().
class Input {
 public:
  virtual ~Input() = default;

  // Null at the end. The record lasts until the next call.
  virtual const Record* next() = 0;

  // "sonde", "trace.dat" or "perf.data".
  virtual std::string_view format_name() const = 0;

  // These hold what is needed for the records read so far.
  const Device& device() const { return device_; }
  const KernelSymbols& kernel_symbols() const { return kernel_symbols_; }
  EventCatalog* catalog() { return catalog_.get(); }  // Null if the input has no event formats.
  const ReadStatus& status() const { return status_; }

 protected:
  Device device_;
  KernelSymbols kernel_symbols_;
  std::unique_ptr<EventCatalog> catalog_;
  ReadStatus status_;
};

}  // namespace sonde
