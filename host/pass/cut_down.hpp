#pragma once

#include <algorithm>

#include "host/formats/input.hpp"
#include "host/model/machine.hpp"

// For a recording that `sonde pack --pid` has cut down. Of other threads it has only the events that name its own.
namespace sonde {

inline bool has_only_some_threads(const ReadStatus& status) { return status.packed && !status.packed->ids.empty(); }

// Whether all records of the thread were kept.
inline bool has_all_of(const ReadStatus& status, const Task& task) {
  return !status.packed || std::ranges::all_of(status.packed->ids, [&](std::int32_t id) { return task.has_id(id); });
}

}  // namespace sonde
