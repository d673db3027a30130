#include "host/pass/timeline/known_events.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace sonde {
namespace {

using InterruptKind = Timeline::Interrupt::Kind;

struct RoleRow {
  std::string_view system;
  std::string_view name;
  EventRole role;
  std::string_view fields;
  InterruptKind interrupt = InterruptKind::irq;
};

constexpr std::string_view wake_up_fields = "comm pid prio target_cpu";
constexpr std::array role_rows{
    RoleRow{"sched", "sched_switch", EventRole::switched,
            "prev_comm prev_pid prev_prio prev_state next_comm next_pid next_prio"},
    RoleRow{"sched", "sched_waking", EventRole::waking, wake_up_fields},
    RoleRow{"sched", "sched_wakeup", EventRole::woken, wake_up_fields},
    RoleRow{"sched", "sched_wakeup_new", EventRole::woken_new, wake_up_fields},
    RoleRow{"sched", "sched_migrate_task", EventRole::migrated, "pid dest_cpu"},
    RoleRow{"sched", "sched_process_fork", EventRole::forked, "child_pid"},
    RoleRow{"irq", "irq_handler_entry", EventRole::interrupt_entry, "irq name"},
    RoleRow{"irq", "irq_handler_exit", EventRole::interrupt_exit, "irq"},
    RoleRow{"irq", "softirq_entry", EventRole::interrupt_entry, "vec", InterruptKind::softirq},
    RoleRow{"irq", "softirq_exit", EventRole::interrupt_exit, "vec", InterruptKind::softirq},
    RoleRow{"ipi", "ipi_entry", EventRole::interrupt_entry, "", InterruptKind::ipi},
    RoleRow{"ipi", "ipi_exit", EventRole::interrupt_exit, "", InterruptKind::ipi},
    RoleRow{"powerpc", "timer_interrupt_entry", EventRole::interrupt_entry, ""},
    RoleRow{"powerpc", "timer_interrupt_exit", EventRole::interrupt_exit, ""},
    RoleRow{"power", "cpu_frequency", EventRole::frequency, "state cpu_id"},
    RoleRow{"power", "cpu_idle", EventRole::idle_state, "state cpu_id"},
    RoleRow{"ftrace", "print", EventRole::marker, "buf"},
};

std::optional<RoleRow> role_row_of(const EventFormat& format) {
  for (const auto& row : role_rows) {
    if (row.system == format.system && row.name == format.name) return row;
  }
  // x86 has a pair of events for each interrupt that bypasses the generic handler.
  const bool enters = format.name.ends_with("_entry");
  if (format.system != "irq_vectors" || !(enters || format.name.ends_with("_exit"))) return std::nullopt;
  const bool is_ipi = format.name.starts_with("reschedule") || format.name.starts_with("call_function");
  return RoleRow{format.system, format.name, enters ? EventRole::interrupt_entry : EventRole::interrupt_exit, "vector",
                 is_ipi ? InterruptKind::ipi : InterruptKind::irq};
}

}  // namespace

KnownFormat recognize_format(const EventFormat& format) {
  KnownFormat known;
  known.format = &format;
  const auto row = role_row_of(format);
  if (!row) return known;
  auto names = row->fields;
  for (std::size_t i = 0; !names.empty(); ++i) {
    known.fields.at(i) = format.field(take_word(names));
    if (known.fields.at(i) == nullptr) return known;
  }
  known.role = row->role;
  known.interrupt = row->interrupt;
  known.flags = format.field("common_flags");
  return known;
}

bool KnownEvent::is_whole() const {
  return std::ranges::all_of(known_.fields,
                             [&](const FieldFormat* field) { return field == nullptr || field_bytes(*field, bytes_); });
}

std::int64_t KnownEvent::number_in(const FieldFormat* field) const {
  const auto bits = field == nullptr ? std::nullopt : bytes_.unsigned_at(field->offset, field->size);
  if (!bits) return 0;
  return field->is_signed ? sign_extend(*bits, field->size) : static_cast<std::int64_t>(*bits);
}

std::string_view KnownEvent::text(std::size_t field) const {
  const auto* format = known_.fields.at(field);
  const auto bytes = format == nullptr ? std::nullopt : field_bytes(*format, bytes_);
  return bytes ? text_before_nul(*bytes) : std::string_view{};
}

bool KnownEvent::is_in_interrupt() const {
  constexpr std::int64_t hardirq = 0x08;  // enum trace_flag_type, include/linux/trace_events.h
  constexpr std::int64_t softirq = 0x10;
  return (number_in(known_.flags) & (hardirq | softirq)) != 0;
}

std::string_view KnownEvent::end_state() { return number(3) == 0 ? "R" : printed_word(number(3), "prev_state=", ' '); }

std::string_view KnownEvent::interrupt_name() {
  const EventFormat& format = *known_.format;
  if (known_.fields[1] != nullptr) return text(1);
  if (format.system == "irq") return printed_word(number(0), "action=", ']');
  if (format.system == "ipi") return printed_word(number_in(format.field("reason")), "(", ')');
  return std::string_view{format.name}.substr(0, format.name.rfind('_'));
}

std::string_view KnownEvent::printed_word(std::int64_t value, std::string_view before, char after) {
  const auto [word, is_new] = known_.words.try_emplace(value);
  if (!is_new) return word->second;
  // A thread's name could imitate the text that we look for.
  Bytes blanked{bytes_.bytes().begin(), bytes_.bytes().end()};
  for (const auto& field : known_.format->fields) {
    const auto bytes = field.is_text() ? field_bytes(field, bytes_) : std::nullopt;
    if (bytes) std::fill_n(blanked.begin() + (bytes->data() - bytes_.bytes().data()), bytes->size(), 0);
  }
  std::string printed;
  catalog_.append_text(*known_.format, blanked, printed);
  if (const auto start = printed.find(before); start != std::string::npos) {
    auto rest = std::string_view{printed}.substr(start + before.size());
    word->second = take_until(rest, after);
  }
  return word->second;
}

}  // namespace sonde
