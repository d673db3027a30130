#include "host/formats/perfetto/tracks.hpp"

#include "host/output/event_text.hpp"

namespace sonde::perfetto {

using track_event::Type;

std::uint64_t Tracks::new_track(std::string_view what) {
  trace_.packets.write(PacketFile::plain_sequence, [&](Message& message) {
    Message track{message, packet::track_descriptor};
    track.add_uint64(track_descriptor::uuid, ++trace_.tracks);
    add_text(track, track_descriptor::name, std::string{what}.append(" ").append(label_));
  });
  return trace_.tracks;
}

void Tracks::add_event(std::uint64_t time_ns, std::uint64_t track, Type type, std::string_view name) {
  trace_.packets.write_at(time_ns, packet::track_event, [&](Message& event) {
    event.add_enum(track_event::type, static_cast<std::int32_t>(type));
    event.add_uint64(track_event::track_uuid, track);
    if (type != Type::slice_end) add_text(event, track_event::name, name);
  });
}

void Tracks::add_remark(std::uint64_t time_ns, std::string_view text) {
  if (remarks_ == 0) remarks_ = new_track("About");
  add_event(time_ns, remarks_, Type::instant, text);
}

void Tracks::add_loss(const Record& record, const Loss& loss) {
  std::string name = record.cpu ? "CPU " + std::to_string(*record.cpu) + " lost " : "Lost ";
  append_loss_text({loss.source, loss.cause, std::nullopt, loss.count, loss.declared}, name);
  const auto since_ns = std::min(loss.since_ns.value_or(record.time_ns), record.time_ns);
  auto lane = std::ranges::find_if(lanes_, [&](const Lane& each) { return each.end_ns < since_ns; });
  if (lane == lanes_.end() && lanes_.size() == most_loss_lanes) {
    return add_event(record.time_ns, lanes_.front().track, Type::instant, name);
  }
  if (lane == lanes_.end()) lane = lanes_.insert(lane, {new_track("Losses of")});
  lane->end_ns = record.time_ns;
  if (since_ns == record.time_ns) return add_event(since_ns, lane->track, Type::instant, name);
  add_event(since_ns, lane->track, Type::slice_begin, name);
  add_event(record.time_ns, lane->track, Type::slice_end, "");
}

void Tracks::add_instant(std::uint64_t time_ns, Identities::Thread thread, std::string_view text) {
  if (thread.tid == 0) return add_remark(time_ns, text);
  const auto uuid = static_cast<std::uint64_t>(thread.pid) << 32 | static_cast<std::uint64_t>(thread.tid);
  if (thread_tracks_.insert(uuid).second) {
    trace_.packets.write_at(time_ns, packet::track_descriptor, [&](Message& track) {
      track.add_uint64(track_descriptor::uuid, uuid);
      Message owner{track, track_descriptor::thread};
      owner.add_int32(thread_descriptor::pid, thread.pid);
      owner.add_int32(thread_descriptor::tid, thread.tid);
    });
  }
  add_event(time_ns, uuid, Type::instant, text);
}

}  // namespace sonde::perfetto
