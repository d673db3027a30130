#pragma once

#include <unordered_map>

#include "host/pass/pass.hpp"

namespace sonde {

// Chooses the trace events of one process or thread, and takes the names of all others out of them.
class OwnEvents {
 public:
  // Keeps the reference.
  OwnEvents(Pass& pass, std::int32_t id) : pass_{pass}, id_{id} {}

  // For the record that is being observed. Nothing unless a chosen thread was running, or the event names one, as a
  // switch to it and its wake-up do. The payload lasts until the next call.
  std::optional<ByteView> choose(ByteView payload);

 private:
  // The kernel's convention: `prev_comm` goes with `prev_pid`, and `comm` or `newcomm` with `pid`.
  struct NameField {
    const FieldFormat* name = nullptr;
    const FieldFormat* tid = nullptr;  // Null if it names the thread that was running.
  };

  const std::vector<NameField>& name_fields_of(const EventFormat& format);

  Pass& pass_;
  std::int32_t id_;
  std::unordered_map<const EventFormat*, std::vector<NameField>> name_fields_;
  Bytes payload_;
};

}  // namespace sonde
