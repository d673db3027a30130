#include "host/commands/c2c/data_places.hpp"

#include <array>

namespace sonde {
namespace {

// arm64 ignores a pointer's top byte, and tells the kernel's half by bit 55.
std::uint64_t without_tag(std::uint64_t address, std::string_view arch) {
  constexpr std::uint64_t tag = std::uint64_t{0xff} << 56;
  if (!arch.starts_with("aarch64") && arch != "arm64") return address;
  return (address >> 55 & 1) != 0 ? address | tag : address & ~tag;
}

// For an address in no map of the process. Kernel code also touches user memory, as in copy_to_user.
bool is_kernel_data(std::uint64_t address, const Sample& sample) {
  if (sample.mode == CpuMode::guest_kernel || sample.mode == CpuMode::guest_user) return false;
  if (address >> 63 != 0) return true;
  if (sample.mode != CpuMode::kernel) return false;
  // A 32-bit kernel starts at 1, 2 or 3 GiB, and its code lies near that start.
  const auto code = value_of(sample.address.value_or(TargetAddress{UINT32_MAX}));
  return code <= UINT32_MAX && address <= UINT32_MAX && address >= (code & 0xc000'0000);
}

}  // namespace

std::string_view name_of(MemoryKind kind) {
  constexpr auto names = std::to_array<std::string_view>({"kernel", "shared", "private", "unknown"});
  return names.at(static_cast<std::size_t>(kind));
}

template <class Key>
std::uint32_t DataPlaces::space_in(std::map<Key, std::uint32_t>& spaces, const Key& key) {
  const auto [found, is_new] = spaces.try_emplace(key);
  if (is_new) found->second = ++last_space_;
  return found->second;
}

void DataPlaces::on_name(const Record& record, const ThreadNamed& named) {
  if (named.by_exec) process_spaces_.erase(record.pid);
}

void DataPlaces::on_fork(const Record& record, const ThreadForked& forked) {
  if (!forked.synthesized && record.pid != forked.parent_pid) process_spaces_.erase(record.pid);
}

DataPlaces::MapSharing DataPlaces::sharing_of(const MapAdded& map) {
  const Mapping& mapping = machine_.last_mapping();
  const bool is_file = mapping.name->kind == MapKind::file;
  // The kernel gives shared anonymous memory a file, so what has none is private unless it says otherwise.
  if (!map.shared) return {is_file ? MemoryKind::unknown : MemoryKind::process};
  if (!*map.shared) return {MemoryKind::process};
  if (!is_file) return {MemoryKind::shared, ++last_space_};
  const SharedFile file{mapping.file, map.major.value_or(0), map.minor.value_or(0), map.inode.value_or(0)};
  return {MemoryKind::shared, space_in(file_spaces_, file)};
}

DataPlace DataPlaces::place_of(const Sample& sample, std::optional<std::int32_t> pid) {
  const auto position = without_tag(value_of(*sample.memory.address), device_.arch);
  const TargetAddress address{position};
  const bool in_guest = sample.mode == CpuMode::guest_kernel || sample.mode == CpuMode::guest_user;
  const AddressSpace* maps = in_guest ? nullptr : machine_.maps_of(pid);
  const Mapping* mapping = maps != nullptr ? maps->find(address) : nullptr;
  if (mapping == nullptr) {
    if (is_kernel_data(position, sample)) return {kernel_space, position, address, MemoryKind::kernel};
    return {space_in(process_spaces_, pid), position, address, MemoryKind::unknown};
  }
  const MapSharing& sharing = maps_.at(static_cast<std::size_t>(mapping->origin));
  if (sharing.kind == MemoryKind::shared) {
    return {sharing.space, mapping->offset_of(address), address, sharing.kind, mapping->name};
  }
  return {space_in(process_spaces_, pid), position, address, sharing.kind, mapping->name};
}

}  // namespace sonde
