#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "host/formats/perf_data/description.hpp"

namespace sonde {
namespace {

enum class PerfFeature : std::uint8_t {
  tracing_data = 1,
  build_ids = 2,
  hostname = 3,
  release = 4,
  version = 5,
  arch = 6,
  cpus = 7,
  counter_names = 12,
  caches = 20,
  directory = 24,
  clock_data = 29,
  last_of_perf = 31,
  first_of_simpleperf = 128,
  meta_info = 129,
  last_of_simpleperf = 134,
};

constexpr std::uint64_t number_of(PerfFeature feature) { return static_cast<std::uint64_t>(feature); }

std::string_view feature_text(Cursor& in) { return text_before_nul(in.take(in.u32())); }

// "armv8l" is left out: it is what either kind of kernel may tell a 32-bit program.
std::optional<WordSize> word_size_of_arch(std::string_view arch) {
  constexpr auto narrow = std::to_array<std::string_view>(
      {"i386", "i486", "i586", "i686", "ppc", "s390", "mips", "riscv32", "sparc", "parisc", "arc", "csky", "xtensa"});
  if (arch.find("64") != std::string_view::npos || arch == "s390x" || arch == "alpha") return WordSize::bits64;
  const bool is_old_arm = arch.starts_with("armv") && !arch.starts_with("armv8");
  if (is_old_arm || std::ranges::find(narrow, arch) != narrow.end()) return WordSize::bits32;
  return std::nullopt;
}

// That of the nearest cache that holds data: the largest, if the cores differ. Firmware that does not know gives 0.
std::optional<std::uint32_t> data_line_size(Cursor& in) {
  if (in.u32() != 1) return std::nullopt;  // The version.
  std::optional<std::uint32_t> found;
  std::uint32_t found_level = UINT32_MAX;
  for (auto count = in.u32(); count > 0 && in.ok(); --count) {
    const auto level = in.u32();
    const auto size = in.u32();
    in.take(8);  // Sets and ways.
    const auto type = feature_text(in);
    feature_text(in);  // Its capacity.
    feature_text(in);  // Its CPUs.
    if (type == "Instruction" || !std::has_single_bit(size) || level > found_level) continue;
    if (level < found_level || size > found) found = size;
    found_level = level;
  }
  return in.ok() ? found : std::nullopt;
}

}  // namespace

bool PerfDescription::wants_feature(std::uint64_t id) {
  using Feature = PerfFeature;
  if (id >= number_of(Feature::tracing_data) && id <= number_of(Feature::cpus)) return true;
  for (const auto wanted :
       {Feature::counter_names, Feature::caches, Feature::directory, Feature::clock_data, Feature::meta_info}) {
    if (id == number_of(wanted)) return true;
  }
  const bool is_simpleperfs =
      id >= number_of(Feature::first_of_simpleperf) && id <= number_of(Feature::last_of_simpleperf);
  if (id > number_of(Feature::last_of_perf) && !is_simpleperfs) ++status_.irregular["header features of unknown type"];
  return false;
}

void PerfDescription::add_feature(std::uint64_t id, ByteView data) {
  constexpr std::uint32_t most_cpus = 8192;  // The kernel's own limit.
  Cursor in{data, order_};
  switch (static_cast<PerfFeature>(id)) {
    case PerfFeature::tracing_data:
      return read_tracing_data(data);
    case PerfFeature::build_ids:
      read_build_ids(in);
      break;
    case PerfFeature::hostname:
      device_.hostname = feature_text(in);
      break;
    case PerfFeature::release:
      device_.kernel_release = feature_text(in);
      break;
    case PerfFeature::version:
      device_.recorder = trim(std::string{"perf "}.append(feature_text(in)));
      break;
    case PerfFeature::arch:
      set_arch(feature_text(in));
      break;
    case PerfFeature::cpus:
      // Those present, which bounds the CPU numbers; the count of those online follows.
      if (const auto count = in.u32(); count > 0 && count <= most_cpus) device_.cpus = count;
      break;
    case PerfFeature::counter_names:
      read_counter_names(in);
      break;
    case PerfFeature::caches:
      device_.cache_line_size = data_line_size(in);
      break;
    case PerfFeature::directory:
      return mark_cut("it was made with --threads, and its samples are in the data.N files beside it");
    case PerfFeature::clock_data: {
      const auto version = in.u32();
      in.u32();
      const auto wall_ns = in.u64();
      const auto clock_ns = in.u64();
      if (in.ok() && version == 1) device_.wall_offset_ns = static_cast<std::int64_t>(wall_ns - clock_ns);
      break;
    }
    case PerfFeature::meta_info:
      return read_meta_info(as_text(data));
    default:
      break;
  }
  if (!in.ok()) ++status_.irregular["damaged header features"];
}

// `uname -m` follows the recorder's personality, so what the kernel itself shows comes first.
void PerfDescription::set_arch(std::string_view arch) {
  device_.arch = arch;
  if (!device_.word_size) device_.word_size = word_size_of_arch(arch);
}

void PerfDescription::note_kernel_address(std::uint64_t address) {
  if (address > UINT32_MAX && !catalog_) device_.word_size = WordSize::bits64;
}

void PerfDescription::read_build_ids(Cursor& in) {
  auto entries = in.rest();
  while (const auto entry = take_perf_record(entries, order_)) {
    if (!build_ids.add(*entry)) ++status_.irregular["damaged or excess build IDs"];
  }
  if (!entries.empty()) ++status_.irregular["damaged header features"];
}

// simpleperf's keys and values, each ended by a NUL.
void PerfDescription::read_meta_info(std::string_view text) {
  while (!text.empty()) {
    const auto key = take_until(text, '\0');
    const auto value = take_until(text, '\0');
    if (key == "simpleperf_version") device_.recorder = std::string{"simpleperf "}.append(value);
    if (key == "kernel_version" && device_.kernel_release.empty()) device_.kernel_release = value;
    if (key == "event_type_info") read_simpleperf_counters(value);
    if (key == "record_stat") read_simpleperf_losses(value);
  }
}

// Lines of "NAME,TYPE,CONFIG".
void PerfDescription::read_simpleperf_counters(std::string_view lines) {
  while (!lines.empty()) {
    auto line = take_until(lines, '\n');
    const auto name = take_until(line, ',');
    const auto type = parse_number<std::uint32_t>(take_until(line, ','));
    const auto config = parse_number<std::uint64_t>(line);
    if (type && config) name_by_kind({*type, *config}, name);
  }
}

// "NAME=COUNT,...". The kernel's losses are listed too, but have their own records.
void PerfDescription::read_simpleperf_losses(std::string_view totals) {
  while (!totals.empty()) {
    auto total = take_until(totals, ',');
    const auto name = take_until(total, '=');
    const auto count = parse_number<std::uint64_t>(total).value_or(0);
    if (name == "userspace_lost_samples") samples_dropped = count;
    if (name == "userspace_lost_non_samples") others_dropped = count;
  }
}

}  // namespace sonde
