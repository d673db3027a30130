#include "host/formats/perfetto/events.hpp"

#include "host/formats/perfetto/trace.hpp"
#include "host/output/wording.hpp"
#include "host/pass/cut_down.hpp"

namespace sonde::perfetto {

// An event that Perfetto has a message for.
struct TypedEvent {
  // A `thread` is one that lives on, and is to be named; an `id` is only renumbered.
  enum class Kind : std::uint8_t { text, int32, uint32, id, thread, cpu, state };
  struct Field {
    std::string_view name;
    Tag tag;
    Kind kind;
  };

  std::string_view system;
  std::string_view name;
  Tag tag;
  std::vector<Field> fields;
};

namespace {

struct ElementText {
  std::string operator()(std::monostate) const { return "?"; }
  std::string operator()(std::int64_t number) const { return std::to_string(number); }
  std::string operator()(std::uint64_t number) const { return std::to_string(number); }
  std::string operator()(TargetAddress address) const { return hex_text(value_of(address)); }
  std::string operator()(std::string_view text) const { return std::string{text}; }
};

struct GenericValue {
  void operator()(std::monostate) const {}
  void operator()(std::int64_t number) const { field.add_int64(generic_field::int_value, number); }
  void operator()(std::uint64_t number) const { field.add_uint64(generic_field::uint_value, number); }
  void operator()(TargetAddress address) const { (*this)(value_of(address)); }
  void operator()(std::string_view text) const { add_text(field, generic_field::str_value, text); }
  void operator()(const FieldScalar& scalar) const { std::visit(*this, scalar); }
  void operator()(std::span<const FieldScalar> scalars) const {
    std::string text = "{";
    for (const auto& scalar : scalars)
      text.append(text.size() > 1 ? "," : "").append(std::visit(ElementText{}, scalar));
    add_text(field, generic_field::str_value, text + "}");
  }

  Message& field;
};

// Adds any event to an FtraceEvent, as its name and its fields. False if a field lay outside it.
bool add_generic_event(Message& out, const EventWithFormat& event) {
  Message body{out, ftrace_event::generic};
  const auto add_field = [&body](std::string_view name, const FieldValue& value) {
    Message field{body, generic::field};
    add_text(field, generic_field::name, name);
    std::visit(GenericValue{field}, value);
  };
  const EventFormat* format = event.format;
  add_text(body, generic::event_name, format != nullptr ? std::string_view{format->name} : "unknown");
  const bool whole = format == nullptr || event.catalog->visit_fields(*format, event.payload, add_field);
  // The tracers' own events hold bare addresses and packed arguments, which only their text explains.
  if (format == nullptr || (format->system == "ftrace" && format->name != "print")) {
    std::string text;
    append_event_text(event, text);
    add_field("text", FieldScalar{std::string_view{text}});
  }
  return whole;
}

const TypedEvent* typed_event_of(const EventFormat& format) {
  using enum TypedEvent::Kind;
  using Fields = std::vector<TypedEvent::Field>;
  static const Fields wake_up{{"comm", 1, text}, {"pid", 2, thread}, {"prio", 3, int32}, {"target_cpu", 5, cpu}};
  static const Fields level{{"state", 1, uint32}, {"cpu_id", 2, cpu}};
  static const Fields switched{
      {"prev_comm", sched_switch::prev_comm, text},  {"prev_pid", sched_switch::prev_pid, id},
      {"prev_prio", sched_switch::prev_prio, int32}, {"prev_state", sched_switch::prev_state, state},
      {"next_comm", sched_switch::next_comm, text},  {"next_pid", sched_switch::next_pid, thread},
      {"next_prio", sched_switch::next_prio, int32}};
  static const std::vector<TypedEvent> events{
      {"sched", "sched_switch", ftrace_event::sched_switch, switched},
      {"sched", "sched_waking", ftrace_event::sched_waking, wake_up},
      {"sched", "sched_wakeup", ftrace_event::sched_wakeup, wake_up},
      // Perfetto takes its wake-ups from sched_waking alone, which a new thread does not get.
      {"sched", "sched_wakeup_new", ftrace_event::sched_waking, wake_up},
      {"sched",
       "sched_process_free",
       ftrace_event::sched_process_free,
       {{"comm", 1, text}, {"pid", 2, id}, {"prio", 3, int32}}},
      {"irq", "irq_handler_entry", ftrace_event::irq_handler_entry, {{"irq", 1, int32}, {"name", 2, text}}},
      {"irq", "irq_handler_exit", ftrace_event::irq_handler_exit, {{"irq", 1, int32}, {"ret", 2, int32}}},
      {"irq", "softirq_entry", ftrace_event::softirq_entry, {{"vec", 1, uint32}}},
      {"irq", "softirq_exit", ftrace_event::softirq_exit, {{"vec", 1, uint32}}},
      {"power", "cpu_frequency", ftrace_event::cpu_frequency, level},
      {"power", "cpu_idle", ftrace_event::cpu_idle, level},
  };
  const auto fits = [&](const TypedEvent& event) {
    return event.system == format.system && event.name == format.name &&
           std::ranges::all_of(event.fields, [&](const auto& field) { return format.field(field.name) != nullptr; });
  };
  const auto event = std::ranges::find_if(events, fits);
  return event == events.end() ? nullptr : &*event;
}

// The bits differ between kernels. With no kernel version in the trace, Perfetto reads them as Linux 4.4's
// (src/trace_processor/types/task_state.cc), so that is what every device's letters become.
std::int64_t state_bits(std::string_view letters, std::uint64_t recorded) {
  constexpr std::string_view by_bit = "SDTtXZxKWPN+";
  constexpr std::uint64_t bits_of_all_kernels = 0x3f;
  if (letters.empty()) return static_cast<std::int64_t>(recorded & bits_of_all_kernels);
  std::int64_t bits = 0;
  for (const char letter : letters == "I" ? "DN" : letters) {
    if (const auto bit = by_bit.find(letter); bit != std::string_view::npos) bits |= std::int64_t{1} << bit;
  }
  return bits;
}

}  // namespace

TargetReader Events::reader_of(ByteView payload) const {
  return {payload, {pass_.device().word_size.value_or(WordSize::bits64), pass_.device().byte_order}};
}

EventWithFormat Events::look_up(ByteView payload) {
  return {payload, pass_.input().catalog(), pass_.input().format_of(payload)};
}

Events::Format& Events::format_of(const EventFormat& format) {
  const auto [known, is_new] = formats_.try_emplace(&format);
  if (is_new) known->second = {recognize_format(format), typed_event_of(format)};
  return known->second;
}

void Events::add(const Record& record, std::uint32_t cpu, const TraceEvent& event) {
  witness(record, cpu, record.tid);
  write(record, cpu, look_up(event.payload), event.buffer);
}

void Events::add(const Record& record, std::uint32_t cpu, const Sample& sample) {
  if (sample.tracepoint.empty()) return witness(record, cpu, record.tid);
  const EventWithFormat event = look_up(sample.tracepoint);
  if (event.format == nullptr || sample.leaves_cpu) return;
  // The sample's own ID is that of perf's PID namespace, which a switch's are not.
  witness(record, cpu, event.catalog->tid_of(sample.tracepoint));
  const std::uint64_t source = tracepoint_source(sample);
  if (format_of(*event.format).known.source.value_or(source) == source) write(record, cpu, event, source);
}

void Events::witness(const Record& record, std::uint32_t cpu, std::optional<std::int32_t> tid) {
  if (record.cpu && tid && *tid >= 0) switches_.witness(cpu, record.time_ns, ids_.id(*tid));
}

void Events::write(const Record& record, std::uint32_t cpu, const EventWithFormat& event, std::uint64_t source) {
  const auto thread = ids_.introduce(pass_.task(), record.time_ns);
  Format* format = event.format != nullptr ? &format_of(*event.format) : nullptr;
  if (format != nullptr && !format->known.source) format->known.source = source;
  // A second buffer has only copies.
  const bool is_typed = format != nullptr && format->typed != nullptr && format->known.source == source &&
                        follow_scheduler(cpu, record.time_ns, event, format->known);
  std::string& pending = bundles_[cpu];
  {
    Message events{pending};
    Message out{events, bundle::event};
    out.add_uint64(ftrace_event::timestamp, record.time_ns);
    out.add_uint32(ftrace_event::pid, static_cast<std::uint32_t>(thread.tid));
    bool is_written = false;
    if (is_typed) {
      is_written = add_typed(out, event, *format, record.time_ns);
    } else if (format != nullptr && format->known.role == EventRole::marker) {
      const KnownEvent marker{format->known, *event.catalog, reader_of(event.payload)};
      is_written = add_marker(out, marker.text(0), thread, record.time_ns);
    }
    if (event.format == nullptr) notes_.count("events", "written as bytes: the recording has no format for them");
    if (!is_written && !add_generic_event(out, event)) notes_.count("events", "written in part: they are damaged");
  }
  if (is_typed && format->known.role == EventRole::switched && has_only_some_threads(pass_.input().status())) {
    // Another thread's switches were cut away, so it is not known how long it stayed.
    const auto next = KnownEvent{format->known, *event.catalog, reader_of(event.payload)}.int32(5);
    if (!has_all_of(pass_.input().status(), pass_.machine().task_of(std::nullopt, next))) {
      switches_.lose(cpu, record.time_ns);
    }
  }
  constexpr std::size_t full_bundle = 32 * 1024;
  if (pending.size() >= full_bundle) flush(cpu, false);
}

// False for a switch that must not become Perfetto's own message.
bool Events::follow_scheduler(std::uint32_t cpu, std::uint64_t time_ns, const EventWithFormat& event,
                              KnownFormat& known) {
  const KnownEvent fields{known, *event.catalog, reader_of(event.payload)};
  if (known.role == EventRole::waking || known.role == EventRole::woken || known.role == EventRole::woken_new) {
    switches_.wake(time_ns, ids_.id(fields.int32(1)));
  }
  if (known.role != EventRole::switched) return true;
  if (!fields.is_whole()) return false;
  const auto party = [&](std::size_t comm) {
    return SwitchChain::Party{ids_.id(fields.int32(comm + 1)), std::string{fields.text(comm)}, fields.int32(comm + 2)};
  };
  if (switches_.take_switch(cpu, time_ns, party(0), party(4))) return true;
  notes_.count("events", "of sched_switch written as generic: they came out of time order");
  return false;
}

// What became of the previous thread is not known. Perfetto has no state for that, and counts an invalid one as an
// error. N alone is valid, ends with a wake-up, and is never a kernel's.
void Events::add_missing_switch(std::uint32_t cpu, std::uint64_t time_ns, const SwitchChain::Party& previous,
                                const SwitchChain::Party& next) {
  Message events{bundles_[cpu]};
  Message out{events, bundle::event};
  out.add_uint64(ftrace_event::timestamp, time_ns);
  out.add_uint32(ftrace_event::pid, static_cast<std::uint32_t>(previous.tid));
  Message body{out, ftrace_event::sched_switch};
  add_text(body, sched_switch::prev_comm, previous.comm);
  body.add_int32(sched_switch::prev_pid, previous.tid);
  body.add_int32(sched_switch::prev_prio, previous.priority);
  body.add_int64(sched_switch::prev_state, state_bits("N", 0));
  add_text(body, sched_switch::next_comm, next.comm);
  body.add_int32(sched_switch::next_pid, next.tid);
  body.add_int32(sched_switch::next_prio, next.priority);
}

// False, with nothing added, if a field does not fit the message.
bool Events::add_typed(Message& out, const EventWithFormat& event, Format& format, std::uint64_t time_ns) {
  using enum TypedEvent::Kind;
  const TargetReader bytes = reader_of(event.payload);
  typed_.clear();
  Message body{typed_};
  for (const auto& [name, tag, kind] : format.typed->fields) {
    const FieldFormat& field = *event.format->field(name);
    if (kind == text) {
      const auto content = field_bytes(field, bytes);
      if (!content) return false;
      add_text(body, tag, text_before_nul(*content));
      continue;
    }
    const auto bits = bytes.unsigned_at(field.offset, field.size);
    if (!bits) return false;
    const auto number = static_cast<std::int32_t>(sign_extend(*bits, field.size));
    if (kind == int32) body.add_int32(tag, number);
    if (kind == uint32) body.add_uint32(tag, static_cast<std::uint32_t>(*bits));
    if (kind == id) body.add_int32(tag, ids_.id(number));
    if (kind == thread) body.add_int32(tag, ids_.introduce(pass_.machine().task_of({}, number), time_ns).tid);
    if (kind == state)
      body.add_int64(tag, state_bits(KnownEvent{format.known, *event.catalog, bytes}.end_state(), *bits));
    if (kind != cpu) continue;
    const auto renumbered = ids_.cpu(*bits);
    if (!renumbered) return false;
    body.add_uint32(tag, *renumbered);
  }
  has_waking_ = has_waking_ || format.known.role == EventRole::waking;
  const bool stands_in = format.known.role == EventRole::woken && !has_waking_;
  const Tag tag = stands_in ? ftrace_event::sched_waking : format.typed->tag;
  out.add_message(tag, typed_);
  return true;
}

// Perfetto goes by a marker's first letter, so "Error" would end a slice. Only its own forms become `print` events.
bool Events::add_marker(Message& out, std::string_view text, Identities::Thread thread, std::uint64_t time_ns) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  auto rest = text;
  const auto letter = take_until(rest, '|');
  const auto pid = parse_number<std::int64_t>(take_until(rest, '|'));
  auto fields = rest;
  const bool has_value = !take_until(fields, '|').empty() && parse_number<std::int64_t>(take_until(fields, '|'));
  const bool of_thread = letter == "E" || (letter == "B" && pid);
  const bool of_process = (letter == "C" || letter == "S" || letter == "F") && pid && has_value;
  if (!of_thread && !of_process) {
    tracks_.add_instant(time_ns, thread, text);
    return false;
  }
  // A PID that is not the thread's own, as from a container, would split the thread in two.
  const auto owner = of_process && ids_.id(*pid) != 0 ? ids_.id(*pid) : thread.pid;
  auto line = std::string{letter} + "|" + std::to_string(owner);
  if (letter != "E" || !rest.empty()) line.append("|").append(printable(rest));
  Message{out, ftrace_event::print}.add_string(print::buf, line + "\n");
  return true;
}

void Events::add_loss(std::uint32_t cpu, const Loss& loss) {
  switches_.lose(cpu, loss.since_ns);
  flush(cpu, false);
  flush(cpu, true);
}

void Events::flush(std::uint32_t cpu, bool lost_events) {
  std::string& pending = bundles_[cpu];
  if (pending.empty() && !lost_events) return;
  Message rest{pending};
  rest.add_uint32(bundle::cpu, cpu);
  if (lost_events) rest.add_bool(bundle::lost_events, true);
  trace_.packets.write(PacketFile::plain_sequence,
                       [&](Message& message) { message.add_message(packet::ftrace_events, pending); });
  pending.clear();
}

void Events::finish(std::uint64_t last_ns) {
  switches_.finish(trace_.has_several_devices ? std::optional{last_ns} : std::nullopt);
  for (const auto& bundle : bundles_) flush(bundle.first, false);
}

}  // namespace sonde::perfetto
