#pragma once

#include "host/model/record.hpp"

// Short ways to write records by hand. Text must outlive them, as literals do.
namespace sonde::test {

template <class Body>
Record at(std::uint64_t time_ns, std::optional<std::int32_t> pid, std::optional<std::int32_t> tid, Body body) {
  return {time_ns, 0, pid, tid, body};
}

// As the kernel records it or, without a generation, as a scan of /proc does.
inline MapAdded file_map(std::uint64_t start, std::uint64_t end, std::string_view path, std::uint64_t inode,
                         std::optional<std::uint64_t> generation = {}, std::string_view build_id = "") {
  return {TargetAddress{start}, TargetAddress{end}, 0,    path,  8,          1, inode,
          generation,           as_bytes(build_id), true, false, !generation};
}

// As an old MMAP record, with no device or inode.
inline MapAdded bare_map(std::uint64_t start, std::uint64_t end, std::string_view path,
                         std::string_view build_id = "") {
  MapAdded map;
  map.start = TargetAddress{start};
  map.end = TargetAddress{end};
  map.path = path;
  map.build_id = as_bytes(build_id);
  return map;
}

inline Record kernel_map(std::uint64_t start, std::uint64_t end, std::string_view name) {
  auto map = bare_map(start, end, name);
  map.kernel = map.synthesized = true;
  return at(0, {}, {}, map);
}

inline Sample sample_at(CpuMode mode, std::uint64_t address, ByteView call_chain = {}) {
  return {0, mode, TargetAddress{address}, 1000, call_chain, {}, {}, {}};
}

}  // namespace sonde::test
