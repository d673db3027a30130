#include "host/decode/ftrace/event_catalog.hpp"

#include <deque>

#include <fmt/core.h>

#include "host/decode/ftrace/builtin_events.hpp"
#include "host/decode/ftrace/c_tokens.hpp"
#include "host/decode/ftrace/c_types.hpp"
#include "host/decode/ftrace/print_format.hpp"

namespace sonde {
namespace {

struct CompiledFormat {
  const EventFormat* format = nullptr;
  std::unique_ptr<EventPrinter> printer{};  // Null if it did not compile,
  std::string error{};                      // and why.
  bool ends_own_line = false;               // The kernel adds no newline to its text.
};

CompiledFormat compile_format(const EventFormat& format, const TargetKernel& kernel) {
  CompiledFormat compiled{.format = &format, .ends_own_line = format.system == "ftrace"};
  auto& printer = compiled.printer;
  try {
    printer = tracer_event_printer(format);
    if (!printer) printer = syscall_printer(format);
    if (!printer) printer = probe_printer(format, kernel);
    if (!printer) printer = std::make_unique<FormatProgram>(parse_print_format(format, kernel), kernel.abi.word_size);
  } catch (const CompileError& error) {
    compiled.error = error.what();
  }
  return compiled;
}

// Nothing if the format names none of them.
std::optional<std::string> with_enum_values(std::string_view format_file, const EnumValues& values) {
  std::string text;
  const char* copied = format_file.data();
  for (const auto name : enum_names_in(format_file)) {
    const auto found = values.find(name);
    if (found == values.end()) continue;
    // In hex, a value from 2^31 on is an unsigned int, as it is in its enum.
    const auto value = found->second;
    text.append(copied, name.data());
    text +=
        value > INT32_MAX ? fmt::format("{:#x}", value) : fmt::format(fmt::runtime(value < 0 ? "({})" : "{}"), value);
    copied = name.data() + name.size();
  }
  if (text.empty()) return std::nullopt;
  return text.append(copied, format_file.data() + format_file.size());
}

}  // namespace

EnumNames unresolved_enums(const EventFormat& format) {
  EnumNames names;
  for (const auto name : enum_names_in(format.file_text)) {
    if (!stable_enum_value(name)) names.emplace(name);
  }
  return names;
}

struct EventCatalog::State {
  explicit State(TargetKernel target) : kernel{std::move(target)} {}

  const CompiledFormat& compiled_form_of(const EventFormat& format) {
    if (format.id >= compiled.size() || compiled[format.id].format != &format) compile(format);
    return compiled[format.id];
  }
  [[gnu::noinline]] void compile(const EventFormat& format) {
    if (format.id >= compiled.size()) compiled.resize(std::size_t{format.id} + 1);
    compiled[format.id] = compile_format(format, kernel);
  }

  TargetKernel kernel;
  std::function<void(const Addition&)> watcher;
  std::deque<EventFormat> formats;
  std::vector<const EventFormat*> by_id;
  std::optional<std::uint32_t> tid_offset;  // The common fields are the same in every event.

  // What printing writes to. Another thread may be reading the above, so this has cache lines of its own.
  alignas(64) std::vector<CompiledFormat> compiled;  // By ID too.
  FieldReader fields{kernel.strings};
  TextBuffer text;
};

EventCatalog::EventCatalog(TargetAbi abi, std::uint32_t page_size, const KernelSymbols& symbols)
    : state_{std::make_unique<State>(TargetKernel{abi, page_size, symbols})} {}

EventCatalog::~EventCatalog() = default;

bool EventCatalog::add_format(std::string_view system, std::string_view text) {
  auto parsed = parse_event_format(system, text, state_->kernel.abi.word_size);
  if (!parsed) return false;
  if (state_->watcher) state_->watcher({Addition::Kind::format, system, text});
  parsed->file_text = text;
  const auto& format = state_->formats.emplace_back(std::move(*parsed));
  if (format.id >= state_->by_id.size()) state_->by_id.resize(std::size_t{format.id} + 1);
  state_->by_id[format.id] = &format;
  if (const auto* tid = format.field("common_pid"); tid != nullptr && !state_->tid_offset) {
    state_->tid_offset = tid->offset;
  }
  // Old kernels call every dynamic array signed, so only a char in place tells the architecture's choice.
  for (const auto& field : format.fields) {
    if (field.kind != FieldKind::character || field.place != FieldPlace::fixed) continue;
    state_->kernel.char_is_signed = state_->kernel.char_is_signed || field.is_signed;
  }
  return true;
}

void EventCatalog::add_printk_formats(std::string_view text) {
  if (state_->watcher) state_->watcher({Addition::Kind::printk_formats, {}, text});
  state_->kernel.strings.add(text);
}

void EventCatalog::add_enums(const EnumValues& values) {
  if (state_->watcher) state_->watcher({Addition::Kind::enums, {}, enum_lines(values)});
  for (EventFormat& format : state_->formats) {
    auto text = with_enum_values(format.file_text, values);
    auto parsed = text ? parse_event_format(format.system, *text, state_->kernel.abi.word_size) : std::nullopt;
    if (!parsed) continue;
    if (format.id < state_->compiled.size()) state_->compiled[format.id] = {};
    format.print_format = std::move(parsed->print_format);
    format.file_text = std::move(*text);
  }
}

void EventCatalog::watch(std::function<void(const Addition&)> watcher) {
  state_->watcher = std::move(watcher);
  if (!state_->watcher) return;
  for (const auto& format : state_->formats) state_->watcher({Addition::Kind::format, format.system, format.file_text});
  state_->watcher({Addition::Kind::printk_formats, {}, printk_listing()});
}

void EventCatalog::apply(const Addition& addition) {
  if (addition.kind == Addition::Kind::format) add_format(addition.system, addition.text);
  if (addition.kind == Addition::Kind::printk_formats) add_printk_formats(addition.text);
  if (addition.kind == Addition::Kind::enums) add_enums(parse_enum_lines(addition.text));
}

TargetAbi EventCatalog::abi() const { return state_->kernel.abi; }

std::uint32_t EventCatalog::page_size() const { return state_->kernel.page_size; }

std::string EventCatalog::printk_listing() const { return state_->kernel.strings.listing(); }

std::vector<const EventFormat*> EventCatalog::formats() const {
  std::vector<const EventFormat*> all;
  for (const auto& format : state_->formats) all.push_back(&format);
  return all;
}

const EventFormat* EventCatalog::format_of(ByteView payload) const {
  if (payload.size() < 2) return nullptr;
  const auto id = load<std::uint16_t>(payload.data(), state_->kernel.abi.byte_order);
  return id < state_->by_id.size() ? state_->by_id[id] : nullptr;
}

std::optional<std::int32_t> EventCatalog::tid_of(ByteView payload) const {
  if (!state_->tid_offset) return std::nullopt;
  const auto tid = TargetReader{payload, state_->kernel.abi}.unsigned_at(*state_->tid_offset, 4);
  return tid ? std::optional{static_cast<std::int32_t>(*tid)} : std::nullopt;
}

bool EventCatalog::visit_fields(const EventFormat& format, ByteView payload, const FieldVisitor& visit) {
  bool whole = true;
  for (const auto& field : format.fields) {
    if (field.is_common()) continue;
    const auto value = state_->fields.read(format, field, {payload, state_->kernel.abi});
    whole = whole && value;
    visit(field.name, value.value_or(FieldScalar{}));
  }
  return whole;
}

bool EventCatalog::append_text(const EventFormat& format, ByteView payload, std::string& out) {
  const auto& compiled = state_->compiled_form_of(format);
  const TargetReader event{payload, state_->kernel.abi};
  if (!compiled.printer) return state_->fields.append_all(format, event, out);

  state_->text.shorten(0);
  PrintJob job{state_->kernel, event, state_->text};
  compiled.printer->print(job);
  auto text = job.out.text();
  if (compiled.ends_own_line && text.ends_with('\n')) text.remove_suffix(1);
  out += text;
  if (job.out.full()) out += "<cut>";
  return !job.damaged;
}

FormatSupport EventCatalog::support_of(const EventFormat& format) {
  const auto& compiled = state_->compiled_form_of(format);
  if (!compiled.printer) return {FormatSupport::Level::fields_by_name, compiled.error};
  const auto unknown = compiled.printer->first_unknown();
  return {unknown.empty() ? FormatSupport::Level::full : FormatSupport::Level::with_unknowns, std::string{unknown}};
}

}  // namespace sonde
