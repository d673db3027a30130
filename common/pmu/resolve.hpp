#pragma once

#include <functional>

#include "common/wire/counters.hpp"

// From what a user types after --counter to the numbers that a device opens. It does no I/O.
namespace sonde {

// What an event table says of an event on one PMU.
struct TableEvent {
  std::string terms;    // As in a sysfs alias: "event=0x11e,umask=0x1".
  std::string scale{};  // Likewise; empty for 1.
  std::string unit{};
  bool only_precise = false;    // It can be sampled in no other way.
  std::string needed_filter{};  // What it counts depends on these bits of a register, which the table leaves open.
};

// The user's tables. Both functions are empty if there are none.
struct EventLookup {
  // Finds a name, in any letter case, in the table for that PMU's CPU.
  std::function<std::optional<TableEvent>(const wire::PmuFolder& pmu, std::string_view name)> find;
  std::function<std::vector<std::string>()> names;  // To suggest in place of an unknown one.
};

struct CounterWish {
  enum class Use : bool { count, sample };

  std::vector<std::string> specs;  // One for each --counter. Each is a list of events and {groups}.
  Use use = Use::sample;
  bool memory = false;  // --mem. With no specs, it chooses the PMU's own memory events.
};

struct ResolvedCounter {
  wire::CounterChoice choice;
  std::string event;  // As typed. An event that several PMUs have gives one counter for each.
  std::string pmu;    // Empty for the kernel's generic and software events.
  std::string scale;
  std::string unit;
  std::string warning;  // For the user, if there is reason to doubt what it will count.
};

// Throws UsageError for a spec that could name nothing on any device.
void check_counter_spec(std::string_view spec);

// A group's members follow their leader. Throws SetupError for what this device lacks.
std::vector<ResolvedCounter> resolve_counters(const CounterWish& wish, const wire::Pmus& device,
                                              const EventLookup& tables = {});

}  // namespace sonde
