#pragma once

#include <vector>

#include "common/abi/trace_page.hpp"
#include "host/formats/merge.hpp"
#include "host/formats/trace_dat/layout.hpp"

namespace sonde {

// What the runs of one file share.
struct DatFile {
  DatLayout& layout;
  const EventCatalog& catalog;
  TargetAbi abi;
  const Need& need;
  Skipped& skipped;
  std::uint64_t memory_left = std::uint64_t{1} << 29;  // For the pages that all runs hold at once.
};

// One CPU's events and losses in one buffer of a trace.dat. Holds a few pages at a time.
class DatRun final : public Run {
 public:
  DatRun(DatFile& file, std::uint32_t buffer_index, const DatStream& stream, const DatCpuStats& stats);

  const Record* next() override;

 private:
  bool can_skip(std::uint64_t time_ns) const;
  bool open_page();
  bool read_pages();
  bool read_chunk();
  void finish();
  void report_damage(const char* what);
  // At `time_ns`, or at the latest event if that is later.
  void report_loss(const Loss& loss, std::uint64_t time_ns = 0);

  DatFile& file_;
  const DatBuffer& buffer_;
  std::uint32_t buffer_index_;
  std::uint64_t offset_;
  std::uint64_t end_;
  std::optional<std::uint32_t> chunks_left_;
  DatCpuStats unreported_;

  Bytes pages_;
  ByteView unread_pages_;
  PageEvents events_;
  bool page_is_cut_ = false;
  bool finished_ = false;
  std::optional<std::uint64_t> latest_ns_;
  std::vector<Record> losses_;  // To come before the next event.
  Record record_;
};

}  // namespace sonde
