#include "common/base/text.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <fmt/format.h>

#include "host/commands/replay/printer.hpp"
#include "host/decode/perf/data_source.hpp"
#include "host/model/record.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

// Whether all bytes are from ' ' to '~', eight at a time. A carry or a borrow comes only from a byte that is not.
bool is_plain_ascii(std::string_view text) {
  constexpr std::uint64_t ones = 0x0101'0101'0101'0101;
  if (text.size() < sizeof ones) return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  const auto marks_at = [text](std::size_t at) {
    const auto word = load<std::uint64_t>(as_bytes(text).data() + at, std::endian::native);
    return (word + ones) | (word - ' ' * ones);
  };
  const auto last = text.size() - sizeof ones;
  auto marks = marks_at(last);
  for (std::size_t at = 0; at < last; at += sizeof ones) marks |= marks_at(at);
  return (marks & 0x80 * ones) == 0;
}

// Escapes what was appended since `start`.
void make_printable_from(std::size_t start, std::string& out, Newlines newlines) {
  const std::string_view text{out.data() + start, out.size() - start};
  if (is_plain_ascii(text)) return;
  thread_local std::string original;
  original.assign(text);
  out.resize(start);
  append_printable(out, original, newlines);
}

void append_code_name(const CodeName& name, std::string& out) {
  const auto to_out = std::back_inserter(out);
  if (name.symbol) fmt::format_to(to_out, "{}+{:#x}", *name.symbol, name.offset);
  if (name.reason) fmt::format_to(to_out, "[unknown: {}]", describe(*name.reason).name);
  if (name.file) fmt::format_to(to_out, " ({})", *name.file);
  if (name.unverified()) out.append(" [unverified]");
}

void append_source_place(const SourceFrame& source, std::string& out) {
  if (source.file) out.append(" at ").append(*source.file);
  if (source.file && source.line) fmt::format_to(std::back_inserter(out), ":{}", *source.line);
}

// One line a function, innermost first.
void append_stack(const ReplaySample& sample, std::string& out) {
  const auto add_line = [&](auto append_text) {
    out.push_back('\t');
    const auto start = out.size();
    append_text();
    make_printable_from(start, out, Newlines::escape);
    out.push_back('\n');
  };
  for (const auto& shown : sample.stack) {
    const auto address = value_of(shown.frame.address);
    for (const auto& source : shown.source) {
      if (!source.inlined) continue;
      add_line([&] {
        fmt::format_to(std::back_inserter(out), "{:#x} {} (inlined)", address, source.function);
        append_source_place(source, out);
      });
    }
    add_line([&] {
      fmt::format_to(std::back_inserter(out), "{:#x} ", address);
      append_code_name(shown.name, out);
      if (!shown.source.empty()) append_source_place(shown.source.back(), out);
      if (shown.method) out.append(" [").append(name_of(*shown.method)).append("]");
    });
  }
  if (!sample.cut) return;
  const ReasonText reason = describe(*sample.cut);
  add_line([&] {
    fmt::format_to(std::back_inserter(out), "[cut: {}] {}", reason.name, reason.cause);
    if (sample.missing_file) out.append(" (").append(*sample.missing_file).append(")");
  });
}

class TextPrinter final : public ReplayPrinter {
 public:
  bool print_event(const Record& record, const Task& task, const EventWithFormat& event, std::string& out) override {
    return print_line(record, task, event.format != nullptr ? label_of(*event.format) : "unknown: ", Newlines::keep,
                      out, [&] { return append_event_text(event, out); });
  }

  bool print_sample(const Record& record, const Task& task, const ReplaySample& sample, std::string& out) override {
    const EventFormat* format = sample.tracepoint ? sample.tracepoint->format : nullptr;
    const bool whole = print_line(record, task, printable(format != nullptr ? format->name : sample.counter) + ": ",
                                  sample.tracepoint ? Newlines::keep : Newlines::escape, out,
                                  [&] { return append_sample_text(sample, out); });
    // A sample that is only an address has said it all in its line.
    if (sample.stack.size() > 1 || sample.cut || sample.reaches_entry) append_stack(sample, out);
    return whole;
  }

  void print_loss(const Record& record, const Loss& loss, std::string& out) override {
    print_line(record, {}, "LOST: ", Newlines::escape, out, [&] {
      append_loss_text(loss, out);
      return true;
    });
  }

  void print_data(const Record& record, const StreamData& data, std::string& out) override {
    print_line(record, {}, printable(data.stream->name) + ": ", Newlines::escape, out, [&] {
      out.append(to_hex(data.bytes));
      return true;
    });
  }

 private:
  // Some events print several lines, as they do in the kernel's trace file; a name never does.
  template <class AppendText>
  bool print_line(const Record& record, const Task& task, std::string_view label, Newlines newlines, std::string& out,
                  AppendText append_text) {
    out.append(origin_of(record, task));
    out.append(label);
    const auto text_start = out.size();
    const bool whole = append_text();
    make_printable_from(text_start, out, newlines);
    out.push_back('\n');
    return whole;
  }

  // All that comes before the event's name. Only its microseconds change from most of a thread's lines to the next.
  const std::string& origin_of(const Record& record, const Task& task) {
    const auto comm = task.comm.value_or("<...>");
    const auto time_us = nearest_microsecond(record.time_ns);
    const auto seconds = time_us / 1'000'000;
    const auto slot = static_cast<std::uint32_t>(task.tid.value_or(0)) * 8 + record.cpu.value_or(0);
    Origin& origin = origins_[slot % origins_.size()];
    if (origin.text.empty() || origin.seconds != seconds || origin.tid != task.tid || origin.cpu != record.cpu ||
        origin.comm != comm) {
      origin.seconds = seconds;
      origin.tid = task.tid;
      origin.cpu = record.cpu;
      origin.comm = comm;
      origin.text.clear();
      fmt::format_to(std::back_inserter(origin.text), "{:>16}-{:<7} [{:0>3}] {:5}.000000: ", printable(comm),
                     task.tid ? std::to_string(*task.tid) : "?", record.cpu ? std::to_string(*record.cpu) : "???",
                     seconds);
    }
    put_six_digits(static_cast<std::uint32_t>(time_us % 1'000'000), &origin.text[origin.text.size() - 8]);
    return origin.text;
  }

  static void put_six_digits(std::uint32_t value, char* at) {
    static constexpr auto pairs = [] {
      std::array<std::array<char, 2>, 100> all{};
      for (std::size_t i = 0; i < all.size(); ++i)
        all[i] = {static_cast<char>('0' + i / 10), static_cast<char>('0' + i % 10)};
      return all;
    }();
    std::memcpy(at, pairs[value / 10'000].data(), 2);
    std::memcpy(at + 2, pairs[value / 100 % 100].data(), 2);
    std::memcpy(at + 4, pairs[value % 100].data(), 2);
  }

  std::string_view label_of(const EventFormat& format) {
    Label& label = labels_[format.id % labels_.size()];
    if (label.format != &format) label = {&format, printable(format.name) + ": "};
    return label.text;
  }

  struct Origin {
    std::uint64_t seconds = 0;
    std::optional<std::int32_t> tid;
    std::optional<std::uint32_t> cpu;
    std::string comm;
    std::string text;
  };
  struct Label {
    const EventFormat* format = nullptr;
    std::string text;
  };
  std::array<Origin, 1021> origins_;
  std::array<Label, 1024> labels_;
};

}  // namespace

std::unique_ptr<ReplayPrinter> text_printer() { return std::make_unique<TextPrinter>(); }

bool append_sample_text(const ReplaySample& sample, std::string& out) {
  if (sample.tracepoint) return append_event_text(*sample.tracepoint, out);
  if (sample.sample.address) fmt::format_to(std::back_inserter(out), "{:#x} ", value_of(*sample.sample.address));
  append_code_name(sample.name, out);
  const MemoryAccess& memory = sample.sample.memory;
  if (memory.address) fmt::format_to(std::back_inserter(out), " data={:#x}", value_of(*memory.address));
  const DataSource source = decode_data_source(memory.source.value_or(0));
  if (source.operation != MemoryOperation::unknown || source.level != MemoryLevel::unknown) {
    out.append(" (").append(data_source_text(source)).append(")");
  }
  if (memory.weight) fmt::format_to(std::back_inserter(out), " weight={}", *memory.weight);
  return true;
}

}  // namespace sonde
