// The events of the "ftrace" system, as kernel/trace/trace_output.c prints them.
#include "host/decode/ftrace/address_text.hpp"
#include "host/decode/ftrace/bprint.hpp"
#include "host/decode/ftrace/builtin_events.hpp"
#include "host/decode/ftrace/fields.hpp"

namespace sonde {
namespace {

// The fields that a kind of event names, read from one record.
struct TracerRecord {
  const EventFormat& format;
  std::array<std::uint64_t, 4> numbers{};
  ByteView rest{};
};

void print_marker(PrintJob& job, const TracerRecord& record) {
  put_code_address(job, record.numbers[0]);
  job.out.put(": ");
  job.out.put(text_before_nul(record.rest));
}

void print_bputs(PrintJob& job, const TracerRecord& record) {
  put_code_address(job, record.numbers[0]);
  job.out.put(": ");
  put_string_at(job, {}, record.numbers[1]);
}

void print_bprint(PrintJob& job, const TracerRecord& record) {
  const auto* text = job.kernel.strings.find(TargetAddress{record.numbers[1]});
  if (text == nullptr) return print_bputs(job, record);
  put_code_address(job, record.numbers[0]);
  job.out.put(": ");
  // A kernel old enough to say "%pf" kept every pointer as a pointer.
  const bool is_old = record.format.print_format.starts_with("\"%pf");
  put_packed_arguments(job, *text, record.rest, is_old ? PointeeStorage::pointer : PointeeStorage::text);
}

void print_raw_data(PrintJob& job, const TracerRecord& record) {
  job.out.put("# ");
  put_hex(job.out, record.numbers[0]);
  job.out.put(" buf:");
  for (const auto byte : record.rest) {
    job.out.put(' ');
    put_hex(job.out, byte, 2);
  }
}

void print_stack(PrintJob& job, const TracerRecord& record) {
  const bool is_user = record.format.name == "user_stack";
  const auto word = job.kernel.abi.word_bytes();
  const TargetReader frames{stack_frames(record.format, job.event).value_or(ByteView{}), job.kernel.abi};
  job.out.put(is_user ? "<user stack trace>" : "<stack trace>");
  for (std::size_t at = 0; const auto frame = frames.unsigned_at(at, word); at += word) {
    job.out.put("\n => ");
    if (!is_user) {
      put_code_address(job, *frame);
      continue;
    }
    job.out.put(" <");
    put_hex(job.out, *frame, static_cast<int>(2 * word));
    job.out.put('>');
  }
}

void print_function(PrintJob& job, const TracerRecord& record) {
  put_code_address(job, record.numbers[0]);
  if (record.numbers[1] == 0) return;
  job.out.put(" <-");
  put_code_address(job, record.numbers[1]);
}

// A mark for how slow the call was, then microseconds in seven digits or so.
void put_call_duration(TextBuffer& out, std::uint64_t duration_ns) {
  constexpr std::string_view marks = " +!#*@$";
  std::size_t mark = 0;
  for (std::uint64_t limit = 10'000; mark + 1 < marks.size() && duration_ns > limit; limit *= 10) ++mark;
  out.put(marks[mark]);
  out.put(' ');
  const auto start = out.size();
  put_decimal(out, duration_ns / 1000);
  if (out.size() - start < 7) {
    out.put('.');
    put_integer(out, {.precision = 3}, duration_ns % 1000);
    out.shorten(start + 8);
  }
  out.put(" us ");
}

// Ends the column of durations, and indents the call.
void put_call_indent(TextBuffer& out, std::uint64_t depth) {
  constexpr int column_width = 14;
  constexpr int deepest_call = 256;
  out.repeat(' ', column_width - static_cast<int>(out.size()));
  out.put("|  ");
  out.repeat(' ', 2 * std::clamp(static_cast<std::int32_t>(depth), 0, deepest_call));
}

void print_call(PrintJob& job, const TracerRecord& record) {
  put_call_indent(job.out, record.numbers[1]);
  put_address(job, {.extension = "s"}, record.numbers[0]);
  job.out.put("() {");
}

void print_return(PrintJob& job, const TracerRecord& record) {
  put_call_duration(job.out, record.numbers[3] - record.numbers[2]);
  put_call_indent(job.out, record.numbers[1]);
  job.out.put("} /* ");
  put_address(job, {.extension = "s"}, record.numbers[0]);
  job.out.put(" */");
}

struct TracerEvent {
  std::string_view name;
  void (*print)(PrintJob&, const TracerRecord&);
  std::array<std::string_view, 4> numbers;
  std::string_view rest;  // The field that runs to the end of the record.
};

constexpr std::array<TracerEvent, 9> tracer_events{{
    {"print", print_marker, {"ip"}, "buf"},
    {"bputs", print_bputs, {"ip", "str"}, ""},
    {"bprint", print_bprint, {"ip", "fmt"}, "buf"},
    {"raw_data", print_raw_data, {"id"}, "buf"},
    {"kernel_stack", print_stack, {}, "caller"},
    {"user_stack", print_stack, {}, "caller"},
    {"function", print_function, {"ip", "parent_ip"}, ""},
    {"funcgraph_entry", print_call, {"func", "depth"}, ""},
    {"funcgraph_exit", print_return, {"func", "depth", "calltime", "rettime"}, ""},
}};

class TracerEventPrinter final : public EventPrinter {
 public:
  TracerEventPrinter(const EventFormat& format, const TracerEvent& kind)
      : format_{format}, kind_{kind}, rest_{format.field(kind.rest)} {
    for (const auto name : kind.numbers) {
      if (!name.empty()) numbers_.push_back(format.field(name));
    }
  }

  bool has_its_fields() const {
    return std::ranges::count(numbers_, nullptr) == 0 && (rest_ != nullptr || kind_.rest.empty());
  }

  void print(PrintJob& job) override {
    TracerRecord record{format_};
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      const auto number = job.event.unsigned_at(numbers_[i]->offset, numbers_[i]->size);
      if (!number) return job.put_damaged();
      record.numbers[i] = *number;
    }
    if (rest_ != nullptr) {
      if (rest_->offset > job.event.bytes().size()) return job.put_damaged();
      record.rest = job.event.bytes().subspan(rest_->offset);
    }
    kind_.print(job, record);
  }

 private:
  const EventFormat& format_;
  const TracerEvent& kind_;
  const FieldFormat* rest_;
  std::vector<const FieldFormat*> numbers_;
};

}  // namespace

std::unique_ptr<EventPrinter> tracer_event_printer(const EventFormat& format) {
  const auto* kind = std::ranges::find(tracer_events, format.name, &TracerEvent::name);
  if (format.system != "ftrace" || kind == tracer_events.end()) return nullptr;
  auto printer = std::make_unique<TracerEventPrinter>(format, *kind);
  return printer->has_its_fields() ? std::move(printer) : nullptr;
}

}  // namespace sonde
