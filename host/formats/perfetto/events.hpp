#pragma once

#include "host/formats/perfetto/switches.hpp"
#include "host/formats/perfetto/tracks.hpp"
#include "host/output/event_text.hpp"
#include "host/pass/timeline/known_events.hpp"

namespace sonde::perfetto {

struct TypedEvent;

// One device's ftrace events, in bundles by CPU. Perfetto makes its tracks from those that it has a message for.
class Events {
 public:
  // Keeps the references.
  Events(Trace& trace, Pass& pass, Identities& ids, Tracks& tracks, ExportNotes& notes)
      : trace_{trace}, pass_{pass}, ids_{ids}, tracks_{tracks}, notes_{notes} {}

  // `cpu` is the trace's number.
  void add(const Record& record, std::uint32_t cpu, const TraceEvent& event);
  // Takes every sample. Writes a tracepoint's event, unless ftrace or another counter gives that event too.
  void add(const Record& record, std::uint32_t cpu, const Sample& sample);
  void add_loss(std::uint32_t cpu, const Loss& loss);
  // `last_ns` is the time of the device's last record.
  void finish(std::uint64_t last_ns);

 private:
  struct Format {
    KnownFormat known;
    const TypedEvent* typed = nullptr;
  };

  EventWithFormat look_up(ByteView payload);
  Format& format_of(const EventFormat& format);
  void write(const Record& record, std::uint32_t cpu, const EventWithFormat& event, std::uint64_t source);
  bool follow_scheduler(std::uint32_t cpu, std::uint64_t time_ns, const EventWithFormat& event, KnownFormat& known);
  void add_missing_switch(std::uint32_t cpu, std::uint64_t time_ns, const SwitchChain::Party& previous,
                          const SwitchChain::Party& next);
  bool add_typed(Message& out, const EventWithFormat& event, Format& format, std::uint64_t time_ns);
  bool add_marker(Message& out, std::string_view text, Identities::Thread thread, std::uint64_t time_ns);
  TargetReader reader_of(ByteView payload) const;
  void witness(const Record& record, std::uint32_t cpu, std::optional<std::int32_t> tid);
  void flush(std::uint32_t cpu, bool lost_events);

  Trace& trace_;
  Pass& pass_;
  Identities& ids_;
  Tracks& tracks_;
  ExportNotes& notes_;
  SwitchChain switches_{ids_, notes_, [this](const auto&... added) { add_missing_switch(added...); }};
  std::unordered_map<const EventFormat*, Format> formats_;
  std::map<std::uint32_t, std::string> bundles_;  // By CPU: the `event` fields that are not yet written.
  std::string typed_;
  bool has_waking_ = false;
};

}  // namespace sonde::perfetto
