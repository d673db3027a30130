#pragma once

#include <array>
#include <map>

#include "host/decode/ftrace/event_catalog.hpp"
#include "host/pass/timeline/timeline.hpp"

// The events that a timeline is made of, read by their own formats.
namespace sonde {

// With the fields that each has, in order.
enum class EventRole : std::uint8_t {
  none,
  switched,         // prev_comm, prev_pid, prev_prio, prev_state, next_comm, next_pid, next_prio
  waking,           // comm, pid, prio, target_cpu
  woken,            // the same
  woken_new,        // the same
  migrated,         // pid, dest_cpu
  forked,           // child_pid
  interrupt_entry,  // its number and its name, where it has them
  interrupt_exit,   // its number, likewise
  frequency,        // state, cpu_id
  idle_state,       // the same
  marker,           // buf
};

struct KnownFormat {
  const EventFormat* format = nullptr;
  EventRole role = EventRole::none;
  Timeline::Interrupt::Kind interrupt = Timeline::Interrupt::Kind::irq;
  std::array<const FieldFormat*, 7> fields{};
  const FieldFormat* flags = nullptr;
  std::optional<std::uint64_t> source;          // The buffer or counter that gave its first event.
  std::map<std::int64_t, std::string> words{};  // What the kernel prints for a field's value.
};

KnownFormat recognize_format(const EventFormat& format);

class KnownEvent {
 public:
  KnownEvent(KnownFormat& known, EventCatalog& catalog, TargetReader bytes)
      : known_{known}, catalog_{catalog}, bytes_{bytes} {}

  // False if a field lies outside the event.
  bool is_whole() const;
  // 0 and empty for a field that the format lacks.
  std::int64_t number(std::size_t field) const { return number_in(known_.fields.at(field)); }
  std::int32_t int32(std::size_t field) const { return static_cast<std::int32_t>(number(field)); }
  std::string_view text(std::size_t field) const;

  bool is_in_interrupt() const;
  // Of a switch. The bits of prev_state differ between kernels, so the event's own print format names them.
  std::string_view end_state();
  std::string_view interrupt_name();

 private:
  std::int64_t number_in(const FieldFormat* field) const;
  std::string_view printed_word(std::int64_t value, std::string_view before, char after);

  KnownFormat& known_;
  EventCatalog& catalog_;
  TargetReader bytes_;
};

}  // namespace sonde
