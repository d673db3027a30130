#include "daemon/sources/ftrace/formats.hpp"

#include <fcntl.h>

#include <cerrno>
#include <memory>

#include "common/abi/btf_enums.hpp"
#include "common/base/file.hpp"
#include "common/wire/archive.hpp"

namespace sonde {
namespace {

constexpr const char* btf_folder = "/sys/kernel/btf/";

// After a call that failed. A file that is not there is the same each time, but a lack of memory is not.
void note_failure(HostCache& cache) {
  if (errno != ENOENT && errno != ENOTDIR) cache.note_failed_read();
}

// Looks for enumerators in the running kernel's BTF, and for those that it lacks in its modules'.
class DeviceEnums {
 public:
  DeviceEnums(EnumNames names, HostCache& cache);

  // False once there is no more to read.
  bool read_piece();
  EnumValues values() const { return search_.values(); }

 private:
  bool open(const std::string& name);

  BtfEnums search_;
  HostCache& cache_;
  std::vector<std::string> modules_;  // Still to be read.
  bool is_open_ = false;
  bool reads_modules_ = false;
};

DeviceEnums::DeviceEnums(EnumNames names, HostCache& cache) : search_{std::move(names)}, cache_{cache} {
  is_open_ = !search_.has_seen_all() && open("vmlinux");
  if (is_open_) modules_ = list_folder(btf_folder);
  std::erase(modules_, "vmlinux");
}

bool DeviceEnums::read_piece() {
  if (is_open_ && search_.read_piece()) return true;
  if (!std::exchange(reads_modules_, true) && search_.has_seen_all()) modules_.clear();
  if (modules_.empty()) return false;
  is_open_ = open(modules_.back());
  modules_.pop_back();
  return true;
}

bool DeviceEnums::open(const std::string& name) {
  const auto file = std::make_shared<File>(File::try_open(btf_folder + name, O_RDONLY));
  if (!*file) {
    note_failure(cache_);
    return false;
  }
  search_.open([file, &cache = cache_](std::uint64_t offset, std::size_t size) {
    Bytes piece(size);
    const auto count = file->read_at(offset, piece);
    if (!count) note_failure(cache);
    piece.resize(count.value_or(0));
    return piece;
  });
  return true;
}

bool send_some_enums(DeviceEnums& enums, Frames& out, wire::Compressor& compressor) {
  constexpr int pieces_a_turn = 8;
  for (int piece = 0; piece < pieces_a_turn; ++piece) {
    if (enums.read_piece()) continue;
    const wire::Text values{wire::TextKind::enums, "", enum_lines(enums.values())};
    if (!values.text.empty()) out.push_back(wire::encode(wire::Texts{{values}}, compressor));
    return false;
  }
  return true;
}

}  // namespace

// An event that is defined anew, by its module or at run time, may have another ID or other fields.
std::string formats_identity(const TraceFolder& top, const std::vector<ChosenEvent>& events) {
  auto defined = top.try_read("dynamic_events");
  if (!defined) {  // Before Linux 5.0.
    defined.emplace();
    for (const char* file : {"kprobe_events", "uprobe_events", "synthetic_events"})
      *defined += top.try_read(file).value_or("");
  }
  auto identity = "formats " + *defined;
  for (const auto& event : events) {
    identity.append(event.system).append(":").append(event.name).append(" ");
    identity += top.try_read(event.folder() + "/id").value_or("");
  }
  return identity;
}

Job send_formats(TraceFolder top, std::vector<ChosenEvent> events, wire::Compressor& compressor, HostCache& cache) {
  return [top = std::move(top), events = std::move(events), next = std::size_t{0}, names = EnumNames{},
          has_begun = false, enums = std::shared_ptr<DeviceEnums>{}, &compressor, &cache](Frames& out) mutable {
    if (!std::exchange(has_begun, true)) {
      auto place = events.begin();
      const auto own_events = list_folder(top.path("events/ftrace"));
      if (own_events.empty()) note_failure(cache);
      for (const auto& name : own_events) place = events.insert(place, {"ftrace", name, ""}) + 1;
    }
    if (next == events.size()) {
      if (!enums) enums = std::make_shared<DeviceEnums>(std::move(names), cache);
      return send_some_enums(*enums, out, compressor);
    }
    wire::Texts formats;
    for (std::size_t size = 0; next < events.size() && size < 60'000; ++next) {
      auto text = top.try_read(events[next].folder() + "/format");
      if (!text) {  // Its module has gone, or it is no event.
        note_failure(cache);
        continue;
      }
      size += text->size();
      for (const auto name : enum_names_in(*text)) names.emplace(name);
      formats.texts.push_back({wire::TextKind::format, events[next].system, std::move(*text)});
    }
    if (!formats.texts.empty()) out.insert(out.end(), 2, wire::encode(formats, compressor));
    return next < events.size() || !names.empty();
  };
}

}  // namespace sonde
