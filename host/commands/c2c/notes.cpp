#include <algorithm>

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/commands/c2c/output.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/weights.hpp"

namespace sonde {
namespace {

std::string memory_sampling_remedy(std::string_view arch) {
  if (arch.starts_with("aarch64") || arch == "arm64") {
    return "on arm64, memory samples come only from the Statistical Profiling Extension (SPE), which many cores and "
           "most virtual machines lack; if the device has /sys/bus/event_source/devices/arm_spe_0, record with "
           "'perf c2c record', and turn its trace into samples with 'perf inject --itrace=M'";
  }
  if (arch.starts_with("arm")) {
    return "most ARM32 cores have no source of memory samples, since their PMU gives no data address or data source; "
           "run the program on an arm64 core with the Statistical Profiling Extension (SPE), or on x86";
  }
  if (arch.starts_with("x86") || (arch.starts_with('i') && arch.ends_with("86"))) {
    return "on x86, memory samples need Intel's PEBS or AMD's IBS, which most virtual machines lack; record with "
           "'sonde record --mem' or 'perf c2c record'";
  }
  if (arch.starts_with("ppc64")) {
    return "on POWER, memory samples need the PMU's marked loads and stores; record with 'sonde record --mem' or "
           "'perf c2c record'";
  }
  const std::string units = "Intel's PEBS, AMD's IBS, arm64's SPE or a POWER server's PMU";
  if (arch.empty()) return "memory samples need " + units + "; record with 'sonde record --mem' or 'perf c2c record'";
  return fmt::format("the PMU of {} has no source of memory samples; they need {}", printable(arch), units);
}

std::string memory_samples_lack(const Contention& contention, const Input& input) {
  if (input.format_name() == "trace.dat") return "a trace.dat holds trace events, and no samples with data addresses";
  if (contention.samples == 0) return "the recording holds no samples, and so no data addresses";
  const Contention::Skips& skipped = contention.skipped;
  if (skipped.not_load_or_store != 0) return "the recording's samples with a data source are neither loads nor stores";
  if (skipped.no_source != 0) {
    return fmt::format("the recording has {} with a data address, but no data source to tell which cache held it",
                       count_text(skipped.no_source, "samples"));
  }
  return fmt::format("the recording has {}, but no data addresses", count_text(contention.samples, "samples"));
}

std::string offsets_text(const std::vector<std::uint32_t>& offsets) {
  constexpr std::size_t most_shown = 8;
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < std::min(offsets.size(), most_shown); ++i) parts.push_back(hex_text(offsets[i]));
  const auto rest = offsets.size() > most_shown ? fmt::format(" and {} more", offsets.size() - most_shown) : "";
  return fmt::format("offset{} {}{}", offsets.size() == 1 ? "" : "s", join(parts, ", "), rest);
}

std::string true_sharing_clause(const Sharing& sharing) {
  if (sharing.writes_seen) return "several threads use " + offsets_text(sharing.true_offsets) + ", with writes there";
  return "several threads load " + offsets_text(sharing.true_offsets) +
         ", though no store was sampled, so the writes may be to another offset";
}

std::string false_sharing_clause(const Sharing& sharing) {
  std::vector<std::string> parts;
  if (!sharing.own_offsets.empty()) {
    parts.push_back(offsets_text(sharing.own_offsets) +
                    (sharing.own_offsets.size() == 1 ? " is used by one thread" : " are used by one thread each"));
  }
  if (!sharing.read_offsets.empty()) {
    parts.push_back(fmt::format("several threads only read {}, while writes go to {}",
                                offsets_text(sharing.read_offsets), offsets_text(sharing.written_offsets)));
  }
  auto text = join(parts, ", and ");
  if (sharing.least_gap) {
    text += fmt::format(" (if no access is wider than {})", count_text(*sharing.least_gap, "bytes"));
  }
  return text;
}

}  // namespace

void require_memory_samples(const Contention& contention, const Input& input) {
  if (contention.memory_samples() != 0) return;
  throw SetupError{"cannot look for contention: " + memory_samples_lack(contention, input),
                   memory_sampling_remedy(input.device().arch)};
}

std::string contention_finding(const Contention& contention) {
  using enum AccessCount;
  const AccessCounts& totals = contention.totals;
  const auto opening = fmt::format("{} ({}, {})", count_text(totals[records], "memory samples"),
                                   count_text(totals[loads], "loads"), count_text(totals[stores], "stores"));
  if (!contention.can_show_contention()) {
    return opening + " cannot show contention: " +
           (totals[loads] == 0 ? "that takes loads; record them too"
                               : "this CPU does not tell whether another core's cache held a line");
  }
  if (totals.contended == 0) {
    return opening + ", and no contention among them: no load found its line modified in another core's cache (HITM)";
  }
  std::vector<std::string> kinds;
  if (totals[hitm] != 0) {
    kinds.push_back(
        fmt::format("{} HITM ({} local, {} remote)", totals[hitm], totals[local_hitm], totals[remote_hitm]));
  }
  if (totals[peer] != 0) {
    kinds.push_back(fmt::format("{} from a peer's cache ({} local, {} remote)", totals[peer], totals[local_peer],
                                totals[remote_peer]));
  }
  return opening + ": " + join(kinds, ", ");
}

std::vector<std::string> contention_caveats(const Contention& contention) {
  std::vector<std::string> caveats = loss_sentences(contention.losses);
  if (contention.line_size.origin == LineSize::Origin::assumed && !contention.lines.empty()) {
    caveats.push_back(fmt::format(
        "the recording does not tell the size of a cache line, so {} bytes are assumed; --line-size sets it",
        contention.line_size.bytes));
  }
  const auto unplaced = std::ranges::count(contention.lines, MemoryKind::unknown, &CacheLine::kind);
  if (unplaced != 0) {
    caveats.push_back(fmt::format(
        "for {}, the recording does not tell whether the memory is shared between processes, so each process's "
        "accesses are counted apart",
        count_text(static_cast<std::uint64_t>(unplaced), "lines")));
  }
  return caveats;
}

std::string_view name_of(Sharing::Verdict verdict) {
  constexpr auto names = std::to_array<std::string_view>({"none", "unknown", "false", "true", "mixed"});
  return names.at(static_cast<std::size_t>(verdict));
}

std::string sharing_reason(const Sharing& sharing) {
  switch (sharing.verdict) {
    case Sharing::Verdict::none:
      return "no sampled load had to take the line from another core";
    case Sharing::Verdict::unknown:
      return "only one thread was sampled here, so the other user was missed or the thread moved between cores";
    case Sharing::Verdict::false_sharing:
      return false_sharing_clause(sharing);
    case Sharing::Verdict::true_sharing:
      return true_sharing_clause(sharing);
    default:
      return fmt::format("for {}, {}; for {}, {}", count_text(sharing.true_loads, "contended loads"),
                         true_sharing_clause(sharing), sharing.false_loads, false_sharing_clause(sharing));
  }
}

std::int64_t contention_share(const AccessCounts& part, const AccessCounts& whole) {
  const auto by = whole[AccessCount::hitm] != 0 ? &AccessCounts::hitm_periods : &AccessCounts::peer_periods;
  return share_of(part.*by, whole.*by);
}

}  // namespace sonde
