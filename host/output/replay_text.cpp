#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "host/model/names.hpp"
#include "host/output/replay_printer.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

// Escapes what was appended since `start`. Nearly all text is plain, which a loop without branches finds out fastest.
void make_printable_from(std::size_t start, std::string& out, Newlines newlines) {
  const auto text = std::string_view{out}.substr(start);
  constexpr std::size_t stride = 16;  // A fixed count lets the compiler use vector instructions at -O2.
  const auto is_odd = [](char c) { return static_cast<std::uint8_t>(static_cast<std::uint8_t>(c - ' ') > '~' - ' '); };
  std::uint8_t odd = 0;
  std::size_t at = 0;
  for (; at + stride <= text.size(); at += stride) {
    for (std::size_t i = 0; i < stride; ++i) odd |= is_odd(text[at + i]);
  }
  for (; at < text.size(); ++at) odd |= is_odd(text[at]);
  if (odd == 0) return;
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
  bool print_event(const Record& record, const Task& task, const ReplayEvent& event, std::string& out) override {
    return print_line(record, task, event.format != nullptr ? std::string_view{event.format->name} : "unknown",
                      Newlines::keep, out, [&] { return append_event_text(event, out); });
  }

  bool print_sample(const Record& record, const Task& task, const ReplaySample& sample, std::string& out) override {
    const EventFormat* format = sample.tracepoint ? sample.tracepoint->format : nullptr;
    const bool whole = print_line(record, task, format != nullptr ? std::string_view{format->name} : sample.counter,
                                  sample.tracepoint ? Newlines::keep : Newlines::escape, out,
                                  [&] { return append_sample_text(sample, out); });
    // A sample that is only an address has said it all in its line.
    if (sample.stack.size() > 1 || sample.cut || sample.reaches_entry) append_stack(sample, out);
    return whole;
  }

  void print_loss(const Record& record, const Loss& loss, std::string& out) override {
    print_line(record, {}, "LOST", Newlines::escape, out, [&] {
      append_loss_text(loss, out);
      return true;
    });
  }

 private:
  // Some events print several lines, as they do in the kernel's trace file; a name never does.
  template <class AppendText>
  bool print_line(const Record& record, const Task& task, std::string_view name, Newlines newlines, std::string& out,
                  AppendText append_text) {
    const auto line_start = out.size();
    append_origin(record, task, out);
    append_microseconds(record.time_ns, out);
    out.append(name).append(": ");
    make_printable_from(line_start, out, Newlines::escape);
    const auto text_start = out.size();
    const bool whole = append_text();
    make_printable_from(text_start, out, newlines);
    out.push_back('\n');
    return whole;
  }

  // All that comes before the microseconds. It seldom changes from one of a CPU's lines to the next.
  void append_origin(const Record& record, const Task& task, std::string& out) {
    const auto comm = task.comm.value_or("<...>");
    const auto seconds = nearest_microsecond(record.time_ns) / 1'000'000;
    const auto slot = static_cast<std::uint32_t>(task.tid.value_or(0)) * 8 + record.cpu.value_or(0);
    Origin& origin = origins_[slot % origins_.size()];
    if (origin.text.empty() || origin.seconds != seconds || origin.tid != task.tid || origin.cpu != record.cpu ||
        origin.comm != comm) {
      origin.seconds = seconds;
      origin.tid = task.tid;
      origin.cpu = record.cpu;
      origin.comm = comm;
      origin.text.clear();
      fmt::format_to(std::back_inserter(origin.text), "{:>16}-{:<7} [{:0>3}] {:5}.", printable(comm),
                     task.tid ? std::to_string(*task.tid) : "?", record.cpu ? std::to_string(*record.cpu) : "???",
                     seconds);
    }
    out.append(origin.text);
  }

  static void append_microseconds(std::uint64_t time_ns, std::string& out) {
    // A leading 1, which is left out, supplies the zeros.
    std::array<char, 9> digits{0, 0, 0, 0, 0, 0, 0, ':', ' '};
    std::to_chars(digits.data(), &digits[7], 1'000'000 + nearest_microsecond(time_ns) % 1'000'000);
    out.append(&digits[1], digits.size() - 1);
  }

  struct Origin {
    std::uint64_t seconds = 0;
    std::optional<std::int32_t> tid;
    std::optional<std::uint32_t> cpu;
    std::string comm;
    std::string text;
  };
  std::array<Origin, 251> origins_;
};

}  // namespace

std::unique_ptr<ReplayPrinter> text_printer() { return std::make_unique<TextPrinter>(); }

bool append_event_text(const ReplayEvent& event, std::string& out) {
  if (event.format != nullptr) return event.catalog->append_text(*event.format, event.payload, out);
  constexpr std::size_t most_bytes_shown = 32;
  const auto shown = event.payload.first(std::min(event.payload.size(), most_bytes_shown));
  fmt::format_to(std::back_inserter(out), "[no format for this event; {} bytes: {}{}]", event.payload.size(),
                 to_hex(shown), shown.size() < event.payload.size() ? "..." : "");
  return true;
}

bool append_sample_text(const ReplaySample& sample, std::string& out) {
  if (sample.tracepoint) return append_event_text(*sample.tracepoint, out);
  if (sample.sample.address) fmt::format_to(std::back_inserter(out), "{:#x} ", value_of(*sample.sample.address));
  append_code_name(sample.name, out);
  return true;
}

void append_loss_text(const Loss& loss, std::string& out) {
  const auto unit = unit_of(loss.source);
  out.append(loss.count ? count_text(*loss.count, unit) : fmt::format("an unknown number of {}", unit));
  if (loss.since_ns) out.append(" since ").append(seconds_text(*loss.since_ns));
  out.append(": ").append(explanation_of(loss.cause));
}

}  // namespace sonde
