#include <elf.h>

#include <algorithm>

#include "host/code/unwind/arm/code_map.hpp"
#include "host/code/unwind/arm/program_text.hpp"
#include "tests/host/code/symbols/toolchain.hpp"
#include "tests/host/code/unwind/arm/cfi_oracle.hpp"

namespace sonde::test {
namespace {

const std::string arm_tools = "arm-linux-gnueabihf-";

std::string build_specimen(const ScratchFolder& folder, const std::string& flags) {
  auto path = folder.path() + "/program";
  output_of(arm_tools + "g++ -g " + flags + " '" + source_path("tests/host/code/unwind/arm/specimens/constructs.cpp") +
            "' -o " + path + " && " + arm_tools + "strip " + path + " -o " + path + ".stripped");
  return path;
}

// GCC frees a large frame in two additions, and describes only the second.
void forgive_split_epilogues(const ElfFile& program, Agreement& agreement) {
  const arm::ProgramText text{program};
  const auto frees_stack = [&](std::uint32_t pointer) {
    const auto instruction = text.instruction_at(pointer);
    return instruction.operation == arm::Operation::add && instruction.destination == arm::sp;
  };
  std::erase_if(agreement.different, [&](std::uint32_t address) {
    return (frees_stack(address) && frees_stack(address - 4)) || (frees_stack(address + 1) && frees_stack(address - 3));
  });
}

}  // namespace

TEST_CASE("a stripped program has the frames that its compiler described, at every instruction") {
  const std::string flags = GENERATE("-O2 -mthumb", "-O2 -marm", "-Os -mthumb -fstack-protector-all",
                                     "-Os -marm -fno-pie -no-pie", "-O0 -mthumb -fno-pie -no-pie");
  INFO(flags);
  const ScratchFolder folder;
  const auto path = build_specimen(folder, flags);
  const auto stripped = open_elf(path + ".stripped");
  auto agreement = compare_with_cfi(stripped, open_elf(path));
  forgive_split_epilogues(stripped, agreement);
  CHECK(agreement.total() > 300);
  CAPTURE(agreement.unknown);
  CHECK(agreement.unknown.empty());
  CAPTURE(agreement.different);
  CHECK(agreement.different.empty());
}

TEST_CASE("a program without section headers, as sstrip leaves it, has the same frames") {
  const ScratchFolder folder;
  const auto path = build_specimen(folder, "-Os -mthumb");
  auto bytes = read_bytes(path + ".stripped");
  std::fill_n(&bytes.at(offsetof(Elf32_Ehdr, e_shoff)), 4, 0);
  std::fill_n(&bytes.at(offsetof(Elf32_Ehdr, e_shnum)), 4, 0);
  const auto bare = open_elf(folder.write("bare", as_text(bytes)));
  REQUIRE(bare.functions().size() <= open_elf(path + ".stripped").functions().size());
  auto agreement = compare_with_cfi(bare, open_elf(path));
  forgive_split_epilogues(bare, agreement);
  CHECK(agreement.same > 300);
  CAPTURE(agreement.unknown);
  CHECK(agreement.unknown.empty());
  CAPTURE(agreement.different);
  CHECK(agreement.different.empty());
}

TEST_CASE("the comparison notices frames that are not the compiler's") {
  const ScratchFolder one;
  const ScratchFolder other;
  const auto agreement = compare_with_cfi(open_elf(build_specimen(one, "-O1") + ".stripped"),
                                          open_elf(build_specimen(other, "-O1 -fno-omit-frame-pointer")));
  CHECK(agreement.different.size() > 100);
}

}  // namespace sonde::test
