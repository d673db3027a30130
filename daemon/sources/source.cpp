#include "daemon/sources/source.hpp"

#include <algorithm>
#include <cstring>

#include "common/base/text.hpp"

namespace sonde {

void Sink::add(const wire::Stream& stream, ByteView bytes) {
  // libstdc++ 12 makes std::ranges::copy from const bytes a loop, and this one a memmove.
  std::copy(bytes.begin(), bytes.end(), reserve(stream, bytes.size()).begin());
  commit(bytes.size());
}

void Sink::add_record(const wire::Stream& stream, std::uint64_t time_ns, ByteView record) {
  if (record.size() > largest_record) return lose({stream, LossCause::damage, time_ns, time_ns, 1});
  const auto size = static_cast<std::uint32_t>(record.size());
  const auto room = reserve(stream, sizeof time_ns + sizeof size + size);
  std::memcpy(room.data(), &time_ns, sizeof time_ns);
  std::memcpy(&room[sizeof time_ns], &size, sizeof size);
  std::copy(record.begin(), record.end(), room.last(size).begin());
  commit(room.size());
}

std::string short_list(std::vector<std::string> names) {
  constexpr std::size_t most = 4;
  const auto rest = names.size() > most ? " and " + std::to_string(names.size() - most) + " more" : "";
  names.resize(std::min(names.size(), most));
  return join(names, ", ") + rest;
}

Job send_frame(wire::Frame frame) {
  return [frame = std::move(frame)](Frames& out) {
    out.push_back(frame);
    return false;
  };
}

Job unless_cached(Metadata& metadata, std::function<std::string()> identity, Job job) {
  if (!metadata.cache) return job;
  const auto key_now = [&cache = metadata.cache, identity = std::move(identity)] {
    return cache.key_of(identity() + cache.modules());
  };
  return [&metadata, key_now, job = std::move(job), key = std::optional<std::uint64_t>{},
          part = PartSender{}](Frames& out) mutable {
    if (!key) {
      part = PartSender{key = key_now()};
      if (const auto* cached = metadata.cache.find(key); cached != nullptr && cached->size <= metadata.room) {
        recall_part(*cached, metadata.room, out);
        return false;
      }
    }
    Frames frames;
    const bool has_more = job(frames);
    for (auto& frame : frames) part.send(std::move(frame), out);
    const auto& cache = metadata.cache;
    if (!has_more && !cache.has_failed_read() && !cache.have_modules_changed() && key_now() == key) part.close(out);
    return has_more;
  };
}

}  // namespace sonde
