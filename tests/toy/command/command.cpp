// A whole command, to show what one takes: this folder, and its line in tests/CMakeLists.txt.

#include <map>

#include <fmt/core.h>

#include "host/commands/reading.hpp"
#include "host/commands/shared_options.hpp"
#include "host/pass/pass.hpp"

namespace sonde {
namespace {

class CpuCounts final : public Observer {
 public:
  struct Row {
    std::uint64_t events = 0;
    std::uint64_t samples = 0;
  };

  explicit CpuCounts(Pass& pass) { pass.attach(*this); }

  void on_event(const Record& record, const TraceEvent&) override { ++rows_[record.cpu.value_or(0)].events; }
  void on_sample(const Record& record, const Sample&) override { ++rows_[record.cpu.value_or(0)].samples; }

  const std::map<std::uint32_t, Row>& rows() const { return rows_; }

 private:
  std::map<std::uint32_t, Row> rows_;
};

void run_toy(const std::string& path) {
  Reading reading{path};
  Pass pass{reading.input()};
  CpuCounts counts{pass};
  pass.run();
  for (const auto& [cpu, row] : counts.rows()) {
    reading.out().write(fmt::format("CPU {}: {} events, {} samples\n", cpu, row.events, row.samples));
  }
  reading.finish();
}

}  // namespace

Command toy_command() {
  const auto path = std::make_shared<std::string>();
  return {"toy", "Count each CPU's events and samples", "sonde toy board.sonde", {file_argument(*path)}, [path] {
            run_toy(*path);
          }};
}

}  // namespace sonde
