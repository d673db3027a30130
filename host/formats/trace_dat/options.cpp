#include "common/abi/cursor.hpp"
#include "common/base/text.hpp"
#include "host/formats/trace_dat/layout.hpp"

namespace sonde {
namespace {

// From trace-cmd.dat.v7(5).
enum class OptionId : std::uint16_t {
  date = 1,
  cpu_stats = 2,
  trace_clock = 4,
  uname = 5,
  hook = 6,
  offset = 7,
  cpu_count = 8,
  version = 9,
  process_maps = 10,
  trace_id = 11,
  time_shift = 12,
  guest = 13,
  tsc_to_ns = 14,
};

// Decimal or hexadecimal, and perhaps negative; modulo 2^64.
std::optional<std::uint64_t> parse_time_offset(std::string_view text) {
  text = trim(text);
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  const bool hex = text.starts_with("0x");
  const auto size = parse_number<std::uint64_t>(text.substr(hex ? 2 : 0), hex ? 16 : 10);
  return size && negative ? std::optional{0 - *size} : size;
}

// "Linux HOST RELEASE MACHINE"
void read_uname(std::string_view text, Device& device) {
  take_until(text, ' ');
  device.hostname = take_until(text, ' ');
  device.kernel_release = take_until(text, ' ');
  device.arch = trim(text);
}

}  // namespace

std::uint64_t DatClock::to_ns(std::uint64_t stamp) const {
  if (multiplier == 0) return stamp + offset_ns;
  // The product takes 96 bits, and 32-bit hosts have no wider type.
  const std::uint64_t low = (stamp & UINT32_MAX) * multiplier;
  const std::uint64_t high = (stamp >> 32) * multiplier;
  return (low >> shift) + (high << (32 - shift)) + offset_ns;
}

std::string selected_clock(std::string_view list) {
  take_until(list, '[');
  return std::string{take_until(list, ']')};
}

void DatOptions::add(std::uint16_t id, std::string_view data, std::endian order, Device& device, ReadStatus& status) {
  const auto text = text_before_nul(as_bytes(data));
  Cursor in{as_bytes(data), order};
  bool whole = true;
  switch (static_cast<OptionId>(id)) {
    case OptionId::date: {
      const auto microseconds = parse_time_offset(text);
      if (microseconds) device.wall_offset_ns = static_cast<std::int64_t>(*microseconds * 1000);
      whole = microseconds.has_value();
      break;
    }
    case OptionId::offset: {
      const auto offset_ns = parse_time_offset(text);
      clock.offset_ns += offset_ns.value_or(0);
      whole = offset_ns.has_value();
      break;
    }
    case OptionId::tsc_to_ns: {
      const auto multiplier = in.u32();
      const auto shift = in.u32();
      whole = in.ok() && shift <= 32;
      if (whole) clock = {multiplier, shift, clock.offset_ns};
      break;
    }
    case OptionId::cpu_count: {
      const auto count = in.u32();
      whole = in.ok() && count <= most_dat_cpus;
      if (whole) device.cpus = count;
      break;
    }
    case OptionId::cpu_stats:
      return add_stats(text);
    case OptionId::trace_clock:
      names_clock = true;
      device.clock = selected_clock(text);
      return;
    case OptionId::uname:
      return read_uname(text, device);
    case OptionId::version: {
      auto words = text;
      device.recorder = "trace-cmd " + std::string{take_word(words)};
      return;
    }
    case OptionId::time_shift:
      ++status.irregular["tables of corrections to a virtual machine host's clock"];
      return;
    case OptionId::hook:
    case OptionId::process_maps:
    case OptionId::trace_id:
    case OptionId::guest:
      return;  // These do not bear on the events.
    default:
      ++status.irregular["options of unknown type"];
      return;
  }
  if (!whole) ++status.irregular["damaged options"];
}

// An instance's counters follow an option that holds only "Buffer: NAME".
void DatOptions::add_stats(std::string_view text) {
  DatCpuStats* counters = nullptr;
  while (!text.empty()) {
    auto line = take_until(text, '\n');
    const auto key = take_until(line, ':');
    const auto number = parse_number<std::int64_t>(trim(line));
    if (key == "Buffer") stats_buffer_ = trim(line).substr(0, 255);
    if (!number) continue;
    // A 32-bit kernel prints a counter beyond 2^31 as negative.
    const auto count = *number < 0 ? static_cast<std::uint32_t>(*number) : static_cast<std::uint64_t>(*number);
    if (key == "CPU") counters = &stats[{stats_buffer_, static_cast<std::uint32_t>(count)}];
    if (counters == nullptr) continue;
    if (key == "overrun") counters->overrun = count;
    if (key == "commit overrun") counters->commit_overrun = count;
    if (key == "dropped events") counters->dropped = count;
  }
}

}  // namespace sonde
