#pragma once

#include "common/abi/target.hpp"

namespace sonde {

// One record of a perf_event ring or a perf.data file: its header, and the bytes after it.
struct PerfRecord {
  static constexpr std::size_t header_size = 8;

  std::uint32_t type = 0;
  std::uint16_t misc = 0;
  ByteView body;
};

// Removes and returns the record that opens `bytes`. Nothing, with `bytes` untouched, if there is no whole record.
inline std::optional<PerfRecord> take_perf_record(ByteView& bytes, std::endian order) {
  Cursor in{bytes, order};
  PerfRecord record;
  record.type = in.u32();
  record.misc = in.u16();
  const std::size_t size = in.u16();
  if (size < PerfRecord::header_size) return std::nullopt;
  record.body = in.take(size - PerfRecord::header_size);
  if (!in.ok()) return std::nullopt;
  bytes = in.rest();
  return record;
}

}  // namespace sonde
