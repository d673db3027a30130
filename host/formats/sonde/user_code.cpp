#include "host/formats/sonde/user_code.hpp"

#include "common/abi/file_identity.hpp"
#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "host/formats/sonde/frames.hpp"

namespace sonde {

ByteView StampTable::identity_of(std::uint64_t stamp) {
  if (stamp == 0) return {};
  if (!std::exchange(has_read_ahead_, true) && source_.size()) read_ahead();
  if (const auto known = identities_.find(stamp); known != identities_.end()) return known->second;
  if (identities_.size() == most_stamps) return {};
  return identities_[stamp] = FileIdentity{stamp}.encode();
}

void StampTable::identify_files(wire::Scan& scan) {
  auto stamp = scan.stamps.begin();
  for (auto& process : scan.processes) {
    for (auto map = process.maps.begin(); map != process.maps.end() && stamp != scan.stamps.end(); ++map, ++stamp) {
      if (map->build_id.empty()) append(map->build_id, identity_of(*stamp));
    }
  }
}

void StampTable::read_ahead() {
  const auto stretches = read_index(source_).stretches;
  auto stretch = stretches.begin();
  FrameReader frames{source_};
  // Longer texts are compressed, and these never are.
  while (const auto frame = frames.next()) {
    if (frame->type == wire::FrameType::end) break;
    const auto texts = frame->compressed ? std::nullopt : wire::decode<wire::Texts>(*frame);
    for (const auto& text : texts ? std::span{texts->texts} : std::span<const wire::Text>{}) {
      if (text.kind == wire::TextKind::content_ids) add(as_bytes(text.text));
    }
    while (stretch != stretches.end() && stretch->offset < frames.position()) ++stretch;
    if (stretch == stretches.end() || frames.damaged_bytes() != 0) continue;
    if (stretch->offset == frames.position()) frames.seek(stretch->end);
  }
}

void StampTable::add(ByteView identities) {
  constexpr auto size = FileIdentity::full_size;
  for (; identities.size() >= size && identities_.size() < most_stamps; identities = identities.subspan(size)) {
    if (const auto identity = FileIdentity::decode(identities.first(size)))
      identities_.try_emplace(identity->stamp, identity->encode());
  }
}

bool RecordedJitMaps::add(const wire::Texts& texts, Device& device) {
  for (const auto& text : texts.texts) {
    if (text.kind != wire::TextKind::jit_map) continue;
    std::string_view owner = text.system;
    const auto pid = parse_number<std::int32_t>(take_word(owner));
    const auto from_ns = parse_number<std::uint64_t>(take_word(owner));
    const auto until_ns = parse_number<std::uint64_t>(take_word(owner));
    const auto size = sizeof(JitLines) + text.text.size();
    if (!pid || !from_ns || !until_ns || size > most_bytes - bytes_) return false;
    bytes_ += size;
    device.jit_lines.push_back({*pid, *from_ns, *until_ns, text.text});
  }
  return true;
}

}  // namespace sonde
