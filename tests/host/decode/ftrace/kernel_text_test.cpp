// Compares our text with the kernel's own for the same buffer, and compiles the formats of real kernels.
#include <cstdio>
#include <map>

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include "common/base/text.hpp"
#include "host/commands/reading.hpp"
#include "tests/host/decode/ftrace/test_event.hpp"
#include "tests/support/support.hpp"

namespace sonde::test {
namespace {

// An event that cannot equal the kernel's text. Only the part between `before` and `after` may differ, and ours must
// open with `mark` there.
struct Exception {
  std::string_view before;
  std::string_view mark;
  std::string_view after;
};

const std::map<std::string_view, Exception>& kernel_text_exceptions() {
  constexpr Exception page_address{"page=", "<unknown:", " pfn="};
  static const std::map<std::string_view, Exception> exceptions{
      // The address of a struct page needs mem_map or vmemmap.
      {"mm_page_alloc", page_address},
      {"mm_page_alloc_zone_locked", page_address},
      {"mm_page_free", page_address},
      {"mm_page_free_batched", page_address},
      // The table of labels has the names of enums instead of their values, and a trace.dat has no BTF.
      {"fscache_active", {" ", "0x", " r="}},
      // The sample module overruns its last string, and the kernel prints bytes from beyond the record.
      {"foo_bar", {"Snoopy ", "he", " ("}},
  };
  return exceptions;
}

bool differs_only_as_listed(std::string_view event, std::string_view ours, std::string_view kernels) {
  const auto listed = kernel_text_exceptions().find(event);
  if (listed == kernel_text_exceptions().end()) return false;
  const auto& [before, mark, after] = listed->second;
  const auto start = ours.find(before);
  const auto end = after.empty() ? ours.size() : ours.find(after, start);
  if (start == std::string_view::npos || end == std::string_view::npos) return false;
  return ours.substr(start + before.size()).starts_with(mark) &&
         kernels.starts_with(ours.substr(0, start + before.size())) && kernels.ends_with(ours.substr(end));
}

struct KernelLine {
  std::string head;  // "TID CPU SECONDS"
  std::string text;
};

// "            sh-110     [001]     25.147069: text"; any other line continues the text before it.
std::vector<KernelLine> parse_kernel_text(std::string_view trace) {
  std::vector<KernelLine> lines;
  while (!trace.empty()) {
    const auto line = take_until(trace, '\n');
    if (line.size() < 32 || line[16] != '-' || line[25] != '[') {
      if (!lines.empty()) lines.back().text.append("\n").append(line);
      continue;
    }
    auto rest = line.substr(30);
    const auto seconds = trim(take_until(rest, ':'));
    lines.push_back(
        {fmt::format("{} {} {}", trim(line.substr(17, 8)), line.substr(26, 3), seconds), std::string{rest.substr(1)}});
  }
  return lines;
}

// Full, with unknowns, by name.
using SupportCounts = std::array<int, 3>;

SupportCounts count_support(EventCatalog& catalog, const std::string& name) {
  SupportCounts counts{};
  for (const auto* format : catalog.formats()) ++counts.at(static_cast<std::size_t>(catalog.support_of(*format).level));
  std::printf("%s: %d formats compile fully, %d with unknowns, %d fall back\n", name.c_str(), counts[0], counts[1],
              counts[2]);
  return counts;
}

// Adds each events/SYSTEM/EVENT/format of a tar archive.
void add_archived_formats(EventCatalog& catalog, std::string_view archive) {
  std::string long_path;
  while (archive.size() >= 512 && archive.front() != '\0') {
    const auto field = [&](std::size_t at, std::size_t size) {
      return text_before_nul(as_bytes(archive.substr(at, size)));
    };
    const auto size = parse_number<std::size_t>(trim(field(124, 12)), 8).value();
    const auto content = archive.substr(512, size);
    const auto path = long_path.empty() ? fmt::format("{}/{}", field(345, 155), field(0, 100)) : long_path;
    long_path = archive[156] == 'L' ? text_before_nul(as_bytes(content)) : "";
    if (path.ends_with("/format")) {
      auto system = std::string_view{path}.substr(path.find("/events/") + 8);
      CHECK(catalog.add_format(take_until(system, '/'), content));
    }
    archive.remove_prefix(512 + (size + 511) / 512 * 512);
  }
}

}  // namespace

TEST_CASE("every event of a real kernel prints as that kernel printed it", "[optional]") {
  const auto [name, events, equal_events, support] =
      GENERATE(table<std::string, std::size_t, std::size_t, SupportCounts>({
          {"armhf", 15009, 14049, {1311, 16, 0}},
          {"s390x", 80354, 78926, {1181, 22, 0}},
          {"ppc32", 30571, 28779, {1037, 13, 0}},
      }));
  const auto recording = shared_path("fixtures/" + name + "-all-events.dat.zst");
  const auto trace = shared_path("fixtures/" + name + "-all-events.txt.zst");
  if (!recording || !trace) return;
  const auto expected = parse_kernel_text(as_text(read_bytes(*trace)));
  REQUIRE(expected.size() == events);
  const auto input = open_input(memory_source(read_bytes(*recording)));
  auto& catalog = *input->catalog();

  std::size_t seen = 0;
  std::size_t equal = 0;
  while (const auto* record = input->next()) {
    const auto* event = std::get_if<TraceEvent>(&record->body);
    if (event == nullptr) continue;
    const auto& line = expected.at(seen++);
    const auto* format = catalog.format_of(event->payload);
    std::string ours;
    if (format == nullptr || !catalog.append_text(*format, event->payload, ours)) FAIL("damaged: " << line.head);

    const auto time_us = (record->time_ns + 500) / 1000;
    const auto head = fmt::format("{} {:03} {}.{:06}", record->tid.value(), record->cpu.value(), time_us / 1000000,
                                  time_us % 1000000);
    std::string_view kernels = line.text;
    if (kernels.starts_with(format->name + ": ")) kernels.remove_prefix(format->name.size() + 2);
    if (head != line.head || (ours != kernels && !differs_only_as_listed(format->name, ours, kernels))) {
      FAIL("kernel: " << line.head << " " << line.text << "\n  ours: " << head << " " << ours);
    }
    if (ours == kernels) ++equal;
  }
  std::printf("%s: %zu of %zu events equal the kernel's text\n", name.c_str(), equal, seen);
  CHECK(seen == events);
  CHECK(equal == equal_events);
  CHECK(input->status().irregular.empty());
  CHECK(count_support(catalog, name) == support);
}

TEST_CASE("every format of three Android kernels compiles or falls back", "[optional]") {
  const auto [name, is_64_bit, support] = GENERATE(table<std::string, bool, SupportCounts>({
      {"android_hammerhead_MRA59G_3.4.0", false, {416, 28, 0}},
      {"android_flounder_lte_LRX16F_3.10.40", true, {767, 50, 1}},
      {"android_raven_AOSP.MASTER_5.10.43", true, {1439, 105, 0}},
  }));
  const auto path = shared_path("corpus/tracefs-formats/" + name + ".tar.zst");
  if (!path) return;
  const KernelSymbols symbols;
  EventCatalog catalog{is_64_bit ? little64 : little32, 4096, symbols};
  add_archived_formats(catalog, as_text(read_bytes(*path)));
  CHECK(count_support(catalog, name) == support);
}

}  // namespace sonde::test
