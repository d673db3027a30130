#include "host/decode/ftrace/builtin_events.hpp"

#include "host/decode/ftrace/conversion.hpp"
#include "host/decode/ftrace/fields.hpp"
#include "host/decode/ftrace/pointer_text.hpp"
#include "host/decode/ftrace/print_format.hpp"

namespace sonde {
namespace {

// What trace_printk() stored for a "%p" that follows its pointer.
enum class PointeeStorage : bool { pointer, text };

class PackedArguments {
 public:
  PackedArguments(ByteView bytes, TargetAbi abi) : bytes_{bytes, abi} {}

  // A number is aligned to its size, but to 4 at most.
  std::optional<std::uint64_t> number(std::size_t size) {
    const auto alignment = std::min<std::size_t>(size, 4);
    offset_ = (offset_ + alignment - 1) / alignment * alignment + size;
    return bytes_.unsigned_at(offset_ - size, size);
  }

  std::optional<std::string_view> text() {
    if (offset_ >= bytes_.bytes().size()) return std::nullopt;
    const auto found = text_before_nul(bytes_.bytes().subspan(offset_));
    offset_ += found.size() + 1;
    return offset_ <= bytes_.bytes().size() ? std::optional{found} : std::nullopt;
  }

 private:
  TargetReader bytes_;
  std::size_t offset_ = 0;
};

bool is_stored_as_text(std::string_view extension, PointeeStorage storage) {
  // Of those that print the address, %pB alone is not known to the packer.
  return storage == PointeeStorage::text && (!prints_address(extension) || extension.starts_with('B'));
}

// False if the arguments have run out.
bool put_packed_argument(PrintJob& job, Conversion conversion, PackedArguments& arguments, PointeeStorage storage) {
  using Kind = Conversion::Kind;
  if (conversion.width_is_argument) conversion.set_width(sign_extend(arguments.number(4).value_or(0), 4));
  if (conversion.precision_is_argument) conversion.set_precision(sign_extend(arguments.number(4).value_or(0), 4));
  if (conversion.kind == Kind::percent) {
    job.out.put('%');
    return true;
  }
  if (conversion.kind == Kind::string ||
      (conversion.kind == Kind::pointer && is_stored_as_text(conversion.extension, storage))) {
    const auto start = job.out.size();
    const auto text = arguments.text();
    job.out.put(text.value_or(""));
    if (text && conversion.kind == Kind::string) fit_text(job.out, start, conversion);
    return text.has_value();
  }
  const auto bits = arguments.number(conversion.kind == Kind::pointer     ? job.kernel.abi.word_bytes()
                                     : conversion.kind == Kind::character ? 1
                                                                          : conversion.size);
  if (!bits) return false;
  if (conversion.kind == Kind::pointer) {
    put_address(job, conversion, *bits);
  } else {
    (conversion.kind == Kind::integer ? put_integer : put_character)(job.out, conversion, *bits);
  }
  return true;
}

// Prints `format` with the arguments that trace_printk() packed (lib/vsprintf.c vbin_printf).
void put_packed_arguments(PrintJob& job, std::string_view format, ByteView arguments, PointeeStorage storage) {
  PackedArguments packed{arguments, job.kernel.abi};
  while (!job.out.full()) {
    job.out.put(take_literal(format));
    // The kernel too stops at a conversion that it does not know.
    const auto conversion = format.empty() ? std::nullopt : take_conversion(format, job.kernel.abi.word_size);
    if (!conversion) return;
    if (!put_packed_argument(job, *conversion, packed, storage)) return job.put_damaged();
  }
}

// The events of the "ftrace" system, as kernel/trace/trace_output.c prints them.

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

// The events of the "syscalls" system, as kernel/trace/trace_syscalls.c prints them.
class SyscallPrinter final : public EventPrinter {
 public:
  // Every value is a register, in hex.
  struct Part {
    std::string text;
    const FieldFormat* value = nullptr;
  };
  SyscallPrinter(std::vector<Part> parts, std::string ending) : parts_{std::move(parts)}, ending_{std::move(ending)} {}

  void print(PrintJob& job) override {
    for (const auto& part : parts_) {
      job.out.put(part.text);
      const auto value = job.event.unsigned_at(part.value->offset, part.value->size);
      value ? put_hex(job.out, *value) : job.put_damaged();
    }
    job.out.put(ending_);
  }

 private:
  std::vector<Part> parts_;
  std::string ending_;
};

// Dynamic events, as kernel/trace/trace_kprobe.c and trace_uprobe.c print them. Their print formats are right for the
// arguments, but give the probe's place as bare numbers.
class ProbePrinter final : public EventPrinter {
 public:
  // `function` is null unless the probe is on a return, and `place` then the address that it returns to.
  ProbePrinter(const FieldFormat& place, const FieldFormat* function, bool in_user_space, PrintFormat arguments,
               WordSize word_size)
      : place_{place},
        function_{function},
        in_user_space_{in_user_space},
        arguments_{std::move(arguments), word_size, FormatProgram::Strings::probed} {}

  void print(PrintJob& job) override {
    job.out.put('(');
    put_place(job, place_, WithOffset::yes);
    if (function_ != nullptr) {
      job.out.put(" <- ");
      put_place(job, *function_, WithOffset::no);
    }
    job.out.put(')');
    arguments_.print(job);
  }

  std::string_view first_unknown() const override { return arguments_.first_unknown(); }

 private:
  void put_place(PrintJob& job, const FieldFormat& field, WithOffset with_offset) const {
    const auto address = job.event.unsigned_at(field.offset, field.size);
    if (!address) return job.put_damaged();
    if (!in_user_space_ && job.kernel.symbols.find(TargetAddress{*address})) {
      return put_code_address(job, *address, with_offset);
    }
    job.out.put("0x");
    put_hex(job.out, *address);
  }

  const FieldFormat& place_;
  const FieldFormat* function_;
  bool in_user_space_;
  FormatProgram arguments_;
};

}  // namespace

std::unique_ptr<EventPrinter> tracer_event_printer(const EventFormat& format) {
  const auto* kind = std::ranges::find(tracer_events, format.name, &TracerEvent::name);
  if (format.system != "ftrace" || kind == tracer_events.end()) return nullptr;
  auto printer = std::make_unique<TracerEventPrinter>(format, *kind);
  return printer->has_its_fields() ? std::move(printer) : nullptr;
}

std::unique_ptr<EventPrinter> syscall_printer(const EventFormat& format) {
  constexpr std::string_view enter = "sys_enter_";
  constexpr std::string_view exit = "sys_exit_";
  if (format.system != "syscalls") return nullptr;
  std::vector<SyscallPrinter::Part> parts;
  if (const auto* result = format.field("ret"); result != nullptr && format.name.starts_with(exit)) {
    parts.push_back({"sys_" + format.name.substr(exit.size()) + " -> 0x", result});
    return std::make_unique<SyscallPrinter>(std::move(parts), "");
  }
  // The arguments follow the call's number, which older kernels name "nr" as they may name an argument.
  auto field = std::ranges::find_if_not(format.fields, &FieldFormat::is_common);
  if (!format.name.starts_with(enter) || field == format.fields.end()) return nullptr;
  const auto opening = "sys_" + format.name.substr(enter.size()) + "(";
  while (++field != format.fields.end()) {
    if (!field->is_array) parts.push_back({(parts.empty() ? opening : ", ") + field->name + ": ", &*field});
  }
  auto ending = parts.empty() ? opening + ")" : ")";
  return std::make_unique<SyscallPrinter>(std::move(parts), std::move(ending));
}

std::unique_ptr<EventPrinter> probe_printer(const EventFormat& format, const TargetKernel& kernel) {
  const auto* function = format.field("__probe_func");
  const auto* place = format.field(function != nullptr ? "__probe_ret_ip" : "__probe_ip");
  if (place == nullptr) return nullptr;
  auto parsed = parse_print_format(format, kernel);
  const std::string_view head = function != nullptr ? "(%lx <- %lx)" : "(%lx)";
  const auto head_arguments = std::ranges::count(head, '%');
  if (!parsed.text.starts_with(head) || std::ssize(parsed.arguments) < head_arguments) return nullptr;
  parsed.text.erase(0, head.size());
  parsed.arguments.erase(parsed.arguments.begin(), parsed.arguments.begin() + head_arguments);
  // The two kinds have the same format. These are the groups that the kernel and perf give uprobes; in any other, a
  // user address is told by its having no kernel symbol.
  const bool in_user_space = format.system == "uprobes" || format.system.starts_with("probe_");
  return std::make_unique<ProbePrinter>(*place, function, in_user_space, std::move(parsed), kernel.abi.word_size);
}

}  // namespace sonde
