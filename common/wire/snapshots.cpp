#include "common/wire/snapshots.hpp"

#include <array>
#include <cinttypes>
#include <cstdio>

#include "common/base/text.hpp"

namespace sonde::wire {

std::string SnapshotId::file_name() const {
  std::array<char, 40> name{};
  std::snprintf(name.data(), name.size(), "snapshot-%08" PRIu32 "-%08" PRIx32 ".sonde", number, tag);
  return name.data();
}

std::optional<SnapshotId> SnapshotId::from_file_name(std::string_view name) {
  auto rest = name;
  take_until(rest, '-');
  const auto number = parse_number<std::uint32_t>(take_until(rest, '-'));
  const auto tag = parse_number<std::uint32_t>(take_until(rest, '.'), 16);
  if (!number || !tag) return std::nullopt;
  const SnapshotId id{*number, *tag};
  return id.file_name() == name ? std::optional{id} : std::nullopt;
}

}  // namespace sonde::wire
