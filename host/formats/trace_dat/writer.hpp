#pragma once

#include <map>
#include <vector>

#include "host/formats/export/export.hpp"
#include "host/formats/export/file.hpp"

// Lays events out as a trace.dat.
namespace sonde {

// Events that are missing at one place in a CPU's stream.
struct MissedEvents {
  void add(std::optional<std::uint64_t> more, std::uint64_t until_ns);

  std::uint64_t known = 0;
  bool exact = true;
  std::uint64_t time_ns = 0;
};

// Packs one CPU's events into ftrace pages (kernel/trace/ring_buffer.c). Full pages wait in a file that all share.
class PageStream {
 public:
  PageStream(ExportFile& spill, TargetAbi abi, std::uint32_t page_size)
      : spill_{spill}, abi_{abi}, page_size_{page_size}, events_{abi.byte_order} {}

  bool can_hold(ByteView payload) const;
  void add(std::uint64_t time_ns, ByteView payload);
  // The next event opens a page that is flagged with them.
  void add_gap(const MissedEvents& missed);
  void close_page();

  // These count only closed pages.
  std::uint64_t size() const { return std::uint64_t{page_size_} * pages_.size(); }
  void copy_to(ExportFile& out) const;
  std::uint64_t events() const { return event_count_; }
  std::uint64_t known_missed() const { return known_missed_; }

 private:
  std::size_t capacity() const { return page_size_ - 8 - abi_.word_bytes(); }

  ExportFile& spill_;
  TargetAbi abi_;
  std::uint32_t page_size_;
  std::vector<std::uint32_t> pages_;  // Their numbers in the spill.
  TargetBytes events_;                // Of the open page, as are the next three.
  std::optional<MissedEvents> missed_;
  std::uint64_t first_ns_ = 0;
  std::uint64_t last_ns_ = 0;
  std::uint64_t event_count_ = 0;
  std::uint64_t known_missed_ = 0;
};

// By buffer, then by CPU. "" is the top-level buffer, which must be there.
using PageStreams = std::map<std::string, std::map<std::uint32_t, PageStream>>;

// Writes a trace.dat of version 6, as in trace-cmd.dat.v6(5), to the job's path. All pages must be closed.
void write_trace_dat_file(const ExportJob& job, const TargetBytes& tracing_data, std::uint32_t cpus,
                          const PageStreams& buffers);

}  // namespace sonde
