// Input: a perf.data.
#include <fcntl.h>

#include <cstdlib>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "host/commands/c2c/finder.hpp"
#include "host/commands/c2c/output.hpp"
#include "host/commands/replay/replay.hpp"
#include "host/commands/report/output.hpp"
#include "host/commands/report/profiler.hpp"
#include "host/formats/perf_data/reader.hpp"
#include "tests/fuzz/scratch_root.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  static const ScratchRoot sysroot;
  static const File null = File::open("/dev/null", O_WRONLY);
  try {
    const auto input = open_perf_data(memory_source({data, data + size}));
    ReplayOptions options;
    options.json = size % 2 == 0;
    options.symbols.sysroots = {sysroot.path};
    Writer out{null.descriptor(), "/dev/null"};
    replay(*input, options, out);
    if (input->status().complete != input->status().cut_reason.empty()) std::abort();

    StackOptions stacks;
    stacks.symbols = options.symbols;
    ReportView view;
    view.callers = view.callees = size % 2 == 0;
    const auto again = open_perf_data(memory_source({data, data + size}));
    Pass pass{*again, stacks};
    Profiler profiler{pass, {}};
    ContentionFinder finder{pass, {}};
    pass.run();
    write_report_text(profiler.finish(), view, out);

    Contention contention = finder.finish();
    require_memory_samples(contention, *again);
    const auto orders = contention_orders();
    sort_contention(contention, orders[size % orders.size()].order);
    write_c2c_text(contention, SIZE_MAX, out);
    write_c2c_json(contention, out);
    std::uint64_t in_lines = 0;
    for (const CacheLine& line : contention.lines) in_lines += line.counts.contended;
    if (in_lines != contention.totals.contended) std::abort();
  } catch (const SetupError&) {
    return 0;
  }
  return 0;
}
