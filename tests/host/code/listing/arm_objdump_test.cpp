#include <algorithm>

#include <fmt/core.h>

#include "host/code/listing/inline_data.hpp"
#include "tests/host/code/listing/arm_reading.hpp"
#include "tests/host/code/symbols/toolchain.hpp"

namespace sonde::test {
namespace {

const std::string armhf = "arm-linux-gnueabihf-";

// objdump needs mapping symbols to read ARM code, and the shared libraries have none. The static ones have.
std::string link_arm_library(const ScratchFolder& folder, const std::string& archive) {
  auto path = folder.path() + "/library";
  output_of(armhf +
            "ld -e 0 --defsym _init=0 --defsym _fini=0 -z muldefs --unresolved-symbols=ignore-all --whole-archive " +
            archive + " -o " + path + " 2>&1");
  return path;
}

std::string build_for_arm(const ScratchFolder& folder, const std::string& flags) {
  auto path = folder.path() + "/program";
  output_of(armhf + "g++ '" + source_path("tests/host/code/unwind/arm/specimens/constructs.cpp") + "' " + flags +
            " -o " + path);
  return path;
}

Agreement compare_arm(const std::string& path) {
  const auto file = open_elf(path);
  const MappingSymbols mapping{&file};
  bool has_linked = false;
  return compare_with_objdump(armhf + "objdump", path, file.functions(), [&](const auto& item, const auto& line) {
    const bool is_thumb = mapping.at(item.address).value().content == MappingSymbols::Content::thumb;
    return judge_arm(item, line, is_thumb,
                     std::exchange(has_linked, line.mnemonic == "mov" && line.operands == "lr, pc"));
  });
}

struct Inference {
  std::size_t data_bytes = 0;
  std::size_t missed_bytes = 0;          // Data that is taken for code without the symbols.
  std::size_t changed_instructions = 0;  // Code that reads otherwise without them.
  std::size_t tables = 0;
  std::size_t bad_tables = 0;  // They have no cases, or one that is no instruction of the function.
};

void check_tables(const isa::Listing& listing, Inference& counts) {
  for (const auto& item : listing.items) {
    const auto& targets = item.instruction.targets;
    if (targets.size() < 2 && !item.mnemonic.starts_with("tb")) continue;
    ++counts.tables;
    const auto is_code = [&](std::uint64_t target) {
      const auto found = std::ranges::lower_bound(listing.items, target, {}, &isa::Item::address);
      return found != listing.items.end() && found->address == target && found->kind != isa::Item::Kind::data;
    };
    if (!targets.empty() && std::ranges::all_of(targets, is_code)) continue;
    ++counts.bad_tables;
    fmt::print("{:x}: a wrong table\n", item.address);
  }
}

// Lists each function of a stripped copy too.
Inference compare_with_stripped(const ScratchFolder& folder, const std::string& path) {
  output_of(armhf + "strip " + path + " -o " + folder.path() + "/stripped");
  const auto file = open_elf(path);
  const auto stripped = open_elf(folder.path() + "/stripped");
  const auto with_symbols = Lister::of(file, &file);
  const auto without = Lister::of(stripped, nullptr);
  std::map<std::uint64_t, ElfFunction> functions;
  for (const auto& function : file.functions()) functions.emplace(function.address, function);
  Inference counts;
  for (const auto& [address, function] : functions) {
    const auto known = with_symbols->list(function);
    const auto inferred = without->list(function);
    check_tables(known, counts);
    for (const auto& item : known.items) {
      const auto& other = *std::prev(std::ranges::upper_bound(inferred.items, item.address, {}, &isa::Item::address));
      if (item.kind == isa::Item::Kind::data) {
        counts.data_bytes += item.bytes.size();
        if (other.kind != item.kind) counts.missed_bytes += item.bytes.size();
        if (other.kind != item.kind) fmt::print("{:x}: missed in {}\n", item.address, function.name);
      } else if (other.address != item.address || other.mnemonic != item.mnemonic ||
                 other.instruction.targets != item.instruction.targets) {
        ++counts.changed_instructions;
        fmt::print("{:x}: changed in {}\n", item.address, function.name);
      }
    }
  }
  fmt::print("stripped: {} of {} bytes of data missed, {} instructions changed; {} of {} tables wrong\n",
             counts.missed_bytes, counts.data_bytes, counts.changed_instructions, counts.bad_tables, counts.tables);
  return counts;
}

}  // namespace

TEST_CASE("the C library reads as objdump reads it in ARM and in Thumb, with mapping symbols and without") {
  // Debian builds armel's as ARM code, and armhf's as Thumb-2.
  const std::string archive = GENERATE("/usr/arm-linux-gnueabi/lib/libc.a", "/usr/arm-linux-gnueabihf/lib/libc.a");
  INFO(archive);
  const ScratchFolder folder;
  const auto path = link_arm_library(folder, archive);
  const auto agreement = compare_arm(path);
  CHECK(agreement.wrong == 0);
  CHECK(agreement.instructions > 200'000);
  CHECK(agreement.undecoded < 50);
  const auto inference = compare_with_stripped(folder, path);
  CHECK(inference.data_bytes > 20'000);
  CHECK(inference.missed_bytes < inference.data_bytes / 200);
  CHECK(inference.changed_instructions < 20);
  CHECK(inference.tables > 50);
  CHECK(inference.bad_tables == 0);
}

TEST_CASE("a program reads as objdump reads it in ARM and in Thumb, with mapping symbols and without") {
  const std::string flags = GENERATE("-O2 -marm", "-O2 -mthumb", "-Os -marm -fno-pie -no-pie", "-O0 -mthumb");
  INFO(flags);
  const ScratchFolder folder;
  const auto path = build_for_arm(folder, flags);
  const auto agreement = compare_arm(path);
  CHECK(agreement.wrong == 0);
  CHECK(agreement.instructions > 300);
  CHECK(agreement.undecoded == 0);
  const auto inference = compare_with_stripped(folder, path);
  CHECK(inference.data_bytes > 0);
  CHECK(inference.missed_bytes == 0);
  CHECK(inference.changed_instructions == 0);
  CHECK(inference.tables > 0);
  CHECK(inference.bad_tables == 0);
}

TEST_CASE("arm64's C and maths libraries read as objdump reads them") {
  const std::string path = std::string{"/usr/aarch64-linux-gnu/lib/"} + GENERATE("libc.so.6", "libm.so.6");
  const std::string objdump = "aarch64-linux-gnu-objdump";
  const auto agreement = compare_with_objdump(objdump, path, functions_with_frames(objdump, path), judge_arm64);
  CHECK(agreement.wrong == 0);
  CHECK(agreement.instructions > 50'000);
  CHECK(agreement.undecoded < agreement.instructions / 500);
  CHECK(agreement.data == 0);
}

}  // namespace sonde::test
