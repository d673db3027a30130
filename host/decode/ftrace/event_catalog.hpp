#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/abi/enum_names.hpp"
#include "common/abi/target.hpp"
#include "host/decode/ftrace/event_format.hpp"
#include "host/decode/ftrace/fields.hpp"
#include "host/model/kernel_symbols.hpp"

namespace sonde {

// How much of the kernel's text a format's events can be given.
struct FormatSupport {
  enum class Level : std::uint8_t { full, with_unknowns, fields_by_name };
  Level level = Level::full;
  std::string reason;  // The first thing that we cannot know, or why the print format did not compile.
};

// The names in a format that may be enumerators, and have no value yet.
EnumNames unresolved_enums(const EventFormat& format);

// Everything that a recording says about its ftrace events, and the way from an event's bytes to fields and text.
// While nothing is added, one thread may call the const functions and another the rest.
class EventCatalog {
 public:
  // Keeps a reference to `symbols`, which may still grow.
  EventCatalog(TargetAbi abi, std::uint32_t page_size, const KernelSymbols& symbols);
  ~EventCatalog();

  // False if the text is no format file.
  bool add_format(std::string_view system, std::string_view text);
  // Whole lines of printk_formats, at any time. A later line for an address replaces an earlier one.
  void add_printk_formats(std::string_view text);
  // Writes the values in place of their names in the formats added so far, as the kernel does for the enumerators that
  // an event exports.
  void add_enums(const EnumValues& values);

  // One of the three calls above, as data. The numbers are those of a recording's texts.
  struct Addition {
    enum class Kind : std::uint8_t { format = 1, printk_formats = 2, enums = 4 };
    Kind kind{};
    std::string_view system;
    std::string_view text;
  };
  // Tells the watcher all that was added so far, and then each addition: enough to make a copy. An empty watcher ends
  // the watch.
  void watch(std::function<void(const Addition&)> watcher);
  void apply(const Addition& addition);
  TargetAbi abi() const;
  std::uint32_t page_size() const;

  // The strings known so far, in the form of printk_formats.
  std::string printk_listing() const;
  // In the order added. The formats stay in place.
  std::vector<const EventFormat*> formats() const;
  // Null if the payload's ID has no format.
  const EventFormat* format_of(ByteView payload) const;
  // The thread that was running (common_pid).
  std::optional<std::int32_t> tid_of(ByteView payload) const;

  // Visits the event's own fields, not the common_* ones. False if any lay outside the payload.
  using FieldVisitor = std::function<void(std::string_view name, const FieldValue& value)>;
  bool visit_fields(const EventFormat& format, ByteView payload, const FieldVisitor& visit);

  // Appends what the kernel's `trace` file prints after the timestamp, less a leading "EVENT: " and the last newline.
  // False if the payload is damaged; the text then says so.
  bool append_text(const EventFormat& format, ByteView payload, std::string& out);

  // Compiles the print format, if no event has needed it yet.
  FormatSupport support_of(const EventFormat& format);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sonde
