#pragma once

#include <deque>
#include <functional>

#include "common/wire/compression.hpp"
#include "daemon/sources/event_selection.hpp"
#include "daemon/sources/module_watch.hpp"
#include "daemon/sources/proc_scan.hpp"

namespace sonde {

// Work that is done a piece at a time, as the link takes it, so that no long file is held whole. Each call may add
// frames to `out`, and returns false when the job is over.
using Job = std::function<bool(std::vector<wire::Frame>& out)>;

Job send_frame(wire::Frame frame);
// The description and the formats go twice: damage to a single copy would make the rest of a file unreadable.
Job send_description(const wire::Description& description);
// The formats are followed by the values of the enumerators that they name, where the kernel has BTF.
Job send_formats(TraceFolder top, std::vector<ChosenEvent> events, wire::Compressor& compressor);
Job send_proc_scan(BuildIds& build_ids, ProcScan::Maps maps, wire::Compressor& compressor);
Job send_printk_formats(const TraceFolder& top, wire::Compressor& compressor);
Job send_kernel_maps(std::vector<wire::Mapping> maps, std::uint64_t time_ns, wire::Compressor& compressor);
// The symbols of the kernel and these modules, then the kernel's own map. `watch` is prepared on the way.
Job send_kallsyms(std::vector<wire::Mapping> modules, ModuleWatch& watch, std::uint64_t time_ns,
                  wire::Compressor& compressor);
// Its Scan, and then its symbols.
std::vector<wire::Frame> frames_of(ModuleChange change);

// Runs a job only to measure it. Gives up once it is past `limit`.
bool job_fits(const Job& job, std::uint64_t limit);

}  // namespace sonde
