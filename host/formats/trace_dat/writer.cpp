#include "host/formats/trace_dat/writer.hpp"

#include <fmt/core.h>

#include "common/abi/trace_page.hpp"
#include "common/base/text.hpp"
#include "host/formats/trace_dat/layout.hpp"
#include "host/formats/trace_dat/tracing_data.hpp"

namespace sonde {
namespace {

constexpr std::size_t longest_short_event = 28 * std::size_t{4};
constexpr std::uint32_t time_extend_type = 30;
constexpr std::uint64_t longest_delta = (std::uint64_t{1} << EventHeader::delta_bits) - 1;
constexpr std::uint64_t longest_extended_delta = (std::uint64_t{1} << (EventHeader::delta_bits + 32)) - 1;
constexpr std::uint64_t page_follows_gap = std::uint64_t{1} << 31;
constexpr std::uint64_t page_counts_gap = std::uint64_t{1} << 30;

std::size_t padded_size(ByteView payload) { return (payload.size() + 3) / 4 * 4; }
bool has_length_word(ByteView payload) { return payload.empty() || payload.size() > longest_short_event; }
std::size_t size_in_page(ByteView payload) { return (has_length_word(payload) ? 8 : 4) + padded_size(payload); }

void append_option(TargetBytes& out, DatOption id, const TargetBytes& data) {
  out.u16(static_cast<std::uint16_t>(id)).u32(data.size()).bytes(data.view());
}

void append_text_option(TargetBytes& out, DatOption id, std::string_view text) {
  append_option(out, id, TargetBytes{out.order()}.name(text));
}

// Names stand between spaces, brackets or newlines.
std::string dat_word(std::string_view name) {
  auto word = printable(name.substr(0, 255));
  std::ranges::replace_if(
      word, [](char letter) { return letter == ' ' || letter == '[' || letter == ']'; }, '_');
  return word;
}

std::string clock_list(const Device& device) {
  return "[" + (device.clock.empty() ? "local" : dat_word(device.clock)) + "]\n";
}

// `table_offsets` has one for each buffer.
TargetBytes dat_options(const Device& device, const PageStreams& buffers,
                        const std::map<std::string, std::uint64_t>& table_offsets) {
  TargetBytes out{device.byte_order};
  out.name("options  ");
  for (const auto& [name, streams] : buffers) {
    if (!name.empty()) {
      append_option(out, DatOption::buffer, TargetBytes{out.order()}.u64(table_offsets.at(name)).name(printable(name)));
      append_text_option(out, DatOption::cpu_stats, "\nBuffer: " + printable(name) + "\n");
    }
    for (const auto& [cpu, stream] : streams) {
      append_text_option(
          out, DatOption::cpu_stats,
          fmt::format("CPU: {}\noverrun: {}\nread events: {}\n", cpu, stream.known_missed(), stream.events()));
    }
  }
  append_text_option(out, DatOption::trace_clock, clock_list(device));
  if (!device.arch.empty() || !device.kernel_release.empty()) {
    append_text_option(out, DatOption::uname,
                       fmt::format("Linux {} {} {}", dat_word(device.hostname), dat_word(device.kernel_release),
                                   dat_word(device.arch)));
  }
  return out.u16(static_cast<std::uint16_t>(DatOption::done));
}

struct PageTable {
  TargetBytes bytes;  // Padded, so that the pages can follow.
  std::uint64_t pages_end = 0;
};

PageTable page_table(const Device& device, std::uint32_t cpus, const std::map<std::uint32_t, PageStream>& streams,
                     std::uint64_t offset) {
  constexpr std::string_view label = "flyrecord";
  const auto clock = clock_list(device);
  const std::uint64_t page_size = exported_page_size(device);
  const auto size = label.size() + 1 + std::uint64_t{16} * cpus + 8 + clock.size();
  const auto pages_start = (offset + size + page_size - 1) / page_size * page_size;

  PageTable table{TargetBytes{device.byte_order}, pages_start};
  table.bytes.name(label);
  for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) {
    const auto stream = streams.find(cpu);
    const auto stream_size = stream == streams.end() ? 0 : stream->second.size();
    table.bytes.u64(table.pages_end).u64(stream_size);
    table.pages_end += stream_size;
  }
  table.bytes.u64(clock.size()).text(clock).zeros(static_cast<std::size_t>(pages_start - offset - size));
  return table;
}

}  // namespace

void MissedEvents::add(std::optional<std::uint64_t> more, std::uint64_t until_ns) {
  known += more.value_or(0);
  exact = exact && more;
  time_ns = until_ns;
}

bool PageStream::can_hold(ByteView payload) const { return size_in_page(payload) <= capacity(); }

void PageStream::add(std::uint64_t time_ns, ByteView payload) {
  if (events_.size() != 0) {
    const auto extend_size = time_ns - last_ns_ > longest_delta ? 8U : 0U;
    const auto count_size = missed_ ? abi_.word_bytes() : 0;
    const bool fits = events_.size() + extend_size + size_in_page(payload) + count_size <= capacity();
    if (!fits || time_ns < last_ns_ || time_ns - last_ns_ > longest_extended_delta) close_page();
  }
  if (events_.size() == 0) first_ns_ = last_ns_ = time_ns;

  const auto header = [&](std::size_t type, std::uint64_t delta) {
    events_.u32(join_event_header({static_cast<std::uint32_t>(type), static_cast<std::uint32_t>(delta & longest_delta)},
                                  abi_.byte_order));
  };
  auto delta = time_ns - std::exchange(last_ns_, time_ns);
  if (delta > longest_delta) {
    header(time_extend_type, delta);
    events_.u32(std::exchange(delta, 0) >> EventHeader::delta_bits);
  }
  header(has_length_word(payload) ? 0 : padded_size(payload) / 4, delta);
  if (has_length_word(payload)) events_.u32(padded_size(payload) + 4);
  events_.bytes(payload).align(4);
  ++event_count_;
}

void PageStream::add_gap(const MissedEvents& missed) {
  close_page();
  missed_ = missed;
  first_ns_ = missed.time_ns;
  known_missed_ += missed.known;
}

void PageStream::close_page() {
  if (events_.size() == 0 && !missed_) return;
  // libtraceevent keeps the count in an int.
  const bool counted =
      missed_ && missed_->exact && missed_->known <= INT32_MAX && events_.size() + abi_.word_bytes() <= capacity();
  TargetBytes page{abi_.byte_order};
  page.u64(first_ns_);
  page.number(events_.size() | (missed_ ? page_follows_gap : 0) | (counted ? page_counts_gap : 0), abi_.word_bytes());
  page.bytes(events_.view());
  if (counted) page.number(missed_->known, abi_.word_bytes());
  pages_.push_back(static_cast<std::uint32_t>(spill_.size() / page_size_));
  spill_.write(page.align(page_size_).view());
  events_.clear();
  missed_.reset();
}

void PageStream::copy_to(ExportFile& out) const {
  for (const std::uint64_t page : pages_) out.copy(spill_, page * page_size_, page_size_);
}

void write_trace_dat_file(const ExportJob& job, const TargetBytes& tracing_data, std::uint32_t cpus,
                          const PageStreams& buffers) {
  const Device& device = job.sources.front().input.device();
  ExportFile out{job.path};
  out.write(tracing_data.view());
  out.write(TargetBytes{device.byte_order}.u32(cpus).view());

  // The options tell where the tables are, but their own size does not depend on that.
  std::map<std::string, std::uint64_t> table_offsets;
  for (const auto& [name, streams] : buffers) table_offsets[name] = 0;
  auto end = out.size() + dat_options(device, buffers, table_offsets).size();
  for (const auto& [name, streams] : buffers) {
    table_offsets[name] = end;
    end = page_table(device, cpus, streams, end).pages_end;
  }
  out.write(dat_options(device, buffers, table_offsets).view());

  for (const auto& [name, streams] : buffers) {
    out.write(page_table(device, cpus, streams, out.size()).bytes.view());
    for (const auto& [cpu, stream] : streams) {
      job.show_progress(fmt::format("writing: {}%", out.size() * 100 / end));
      stream.copy_to(out);
    }
  }
  out.flush();
}

}  // namespace sonde
