// Our reading of real libraries' tables and calls, beside binutils'.
#include <fcntl.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <sstream>

#include "host/code/unwind/arm64_frames.hpp"
#include "host/code/unwind/cfi.hpp"
#include "host/code/unwind/exidx.hpp"
#include "host/code/unwind/isa.hpp"
#include "tests/host/code/symbols/toolchain.hpp"

namespace sonde::unwind {
namespace {

using Words = std::vector<std::string>;

std::vector<Words> words_of(const std::string& command) {
  std::vector<Words> lines;
  std::istringstream text{test::output_of(command)};
  for (std::string line; std::getline(text, line);) {
    std::istringstream words{line};
    lines.emplace_back(std::istream_iterator<std::string>{words}, std::istream_iterator<std::string>{});
  }
  return lines;
}

struct Library {
  explicit Library(const std::string& prefix, const std::string& name = "libc.so.6")
      : path{words_of(prefix + "g++ -print-file-name=" + name).at(0).at(0)},
        file{ElfFile::open(File::open(path, O_RDONLY)).value()} {}
  std::string path;
  ElfFile file;
};

struct Toolchain {
  std::string prefix;
  std::string arch;
  std::string names;  // readelf's for the slots, where they are not r0, r1...
  std::string call;   // A pattern for objdump's mnemonics.
};

const std::vector<Toolchain> toolchains{
    {"x86_64-linux-gnu-", "x86_64", "rax rdx rcx rbx rsi rdi rbp rsp", "^((addr32|data16|rex.W|notrack) +)*call"},
    {"i686-linux-gnu-", "i686", "eax ecx edx ebx esp ebp esi edi", "^(addr16 )?call"},
    {"aarch64-linux-gnu-", "aarch64", "", "^blr?$"},
    {"powerpc-linux-gnu-", "ppc", "", "^(bl|bcl|bctrl|blrl|b(eq|ne|lt|gt|le|ge|so|ns)(ctr|lr)?l)[-+]?( |$)"},
    {"powerpc64le-linux-gnu-", "ppc64le", "", "^(bl|bcl|bctrl|blrl|b(eq|ne|lt|gt|le|ge|so|ns)(ctr|lr)?l)[-+]?( |$)"},
    {"s390x-linux-gnu-", "s390x", "", "^(basr|bas|bras|brasl)$"}};

std::size_t slot_named(const Toolchain& tools, const Isa& isa, const std::string& name) {
  if (const auto at = tools.names.find(name); name.size() == 3 && at != std::string::npos) return at / 4;
  if (name == "sp") return isa.sp;
  const bool is_general = (name[0] == 'r' || name[0] == 'x') && std::isdigit(name[1]) != 0;
  return is_general ? isa.slot_of(std::stoul(name.substr(1))).value_or(slot_count) : slot_count;
}

RegisterRule place_of(const Rule& rule, std::size_t slot) {
  const auto saved = std::ranges::find(rule.saved, slot, &Saved::slot);
  return saved != rule.saved.end() ? saved->place : RegisterRule::in_register(slot);
}

TEST_CASE("the rows of libc's CFI are those that readelf prints", "[optional]") {
  const auto tools = GENERATE(from_range(toolchains));
  if (!test::has_toolchain(tools.prefix)) return;
  const Library libc{tools.prefix};
  const Isa& isa = *isa_of(tools.arch, libc.file.abi().word_size);
  const auto table = CfiTable::eh_frame(isa, libc.file);
  Words columns;
  std::uint64_t end = 0;
  std::map<std::uint64_t, std::pair<Words, Words>> rows;  // Of two at one address, the later holds.
  for (const auto& line : words_of("readelf -wNF " + libc.path + " | sed 's/ ([a-z0-9]*)//g' | head -12000")) {
    if (line.size() < 2) continue;
    if (line.size() > 3 && line[3] == "CIE") end = 0;
    if (line.size() == 6 && line[3] == "FDE") end = std::stoull(line[5].substr(line[5].find("..") + 2), nullptr, 16);
    if (line[0] == "LOC") columns = line;
    if (line[1].find('+') == std::string::npos || std::stoull(line[0], nullptr, 16) >= end) continue;
    rows[std::stoull(line[0], nullptr, 16)] = {columns, line};
  }
  rows.erase(std::prev(rows.end()));
  CHECK(rows.size() > 2000);
  std::string wrong;
  for (const auto& [address, row] : rows) {
    const auto& [names, cells] = row;
    const auto rule = table.rule_at(address);
    if (rule && rule->kind == Rule::Kind::entry && cells.back() == "u") continue;
    const auto plus = cells[1].find('+');
    bool agrees = rule && rule->cfa_slot == slot_named(tools, isa, cells[1].substr(0, plus)) &&
                  rule->cfa_offset == std::stoi(cells[1].substr(plus));
    for (std::size_t i = 2; agrees && i < cells.size(); ++i) {
      const auto slot = slot_named(tools, isa, names[i]);
      if (names[i] != "ra" && (isa.callee_saved & slot_bit(slot)) == 0) continue;
      const auto place = names[i] == "ra" ? rule->return_address : place_of(*rule, slot);
      if (cells[i][0] == 'c') agrees = place == RegisterRule::at_cfa(std::stoi(cells[i].substr(1)));
      if (cells[i] == "u") agrees = place == RegisterRule::in_register(names[i] == "ra" ? isa.link.value() : slot);
    }
    if (!agrees) wrong += " " + cells[0];
  }
  INFO(libc.path << wrong.substr(0, 200));
  CHECK(wrong.empty());
}

TEST_CASE("a call precedes just the addresses that follow objdump's calls", "[optional]") {
  const auto tools = GENERATE(from_range(toolchains));
  if (!test::has_toolchain(tools.prefix)) return;
  const Library libc{tools.prefix};
  const Isa& isa = *isa_of(tools.arch, libc.file.abi().word_size);
  std::array<std::array<int, 2>, 2> counts{};  // By objdump's answer, then by ours.
  for (const auto& line :
       words_of(tools.prefix + "objdump -d -j .text --no-show-raw-insn " + libc.path + " | head -30000 | awk -F'\t' " +
                "'/^ *[0-9a-f]+:/ {print $1, after + 0; after = $2 ~ /" + tools.call + "/} /\\.\\.\\./ {after = 0}'")) {
    ++counts.at(line[1] == "1" ? 1 : 0).at(isa.call_precedes(libc.file, std::stoull(line[0], nullptr, 16)) ? 1 : 0);
  }
  INFO(libc.path);
  CHECK(counts[1][1] > 300);
  CHECK(counts[1][0] <= (tools.arch == "s390x" ? 5 : 0));  // "basr %r1, 0" only reads the PC.
  // Where instructions differ in length, the end of another can look like a call.
  CHECK(counts[0][1] <= (tools.arch.starts_with("ppc") || tools.arch == "aarch64" ? 0 : counts[0][0] / 400));
}

TEST_CASE("following arm64 code gives what GCC's CFI says, without it", "[optional]") {
  if (!test::has_toolchain("aarch64-linux-gnu-")) return;
  const Library libc{"aarch64-linux-gnu-"};
  const auto table = CfiTable::eh_frame(arm64_isa(), libc.file);
  const auto start = test::hex_column("readelf -W --dyn-syms " + libc.path, " qsort_r@@", 2);
  int same = 0;
  int different = 0;
  int unknown = 0;
  for (auto address = start; address < start + 400'000; address += 100) {
    const auto theirs = table.rule_at(address);
    const auto code = code_at(libc.file, address, 4, std::endian::little);
    if (!theirs || theirs->cfa_slot != arm64_isa().sp || code == 0xd503'201fU) continue;  // Padding never runs.
    const auto ours = follow_arm64_code(libc.file, address);
    // For a few instructions, both the register and its slot hold the return address.
    const auto in_link = RegisterRule::in_register(30);
    const bool agrees = ours && ours->cfa_slot == theirs->cfa_slot && ours->cfa_offset == theirs->cfa_offset &&
                        (ours->return_address == theirs->return_address || ours->return_address == in_link);
    ++(!ours ? unknown : agrees ? same : different);
  }
  CHECK(same > 9 * unknown);
  CHECK(different <= same / 1000);
}

TEST_CASE("following arm64 code from each function's start gives what GCC's CFI says", "[optional]") {
  if (!test::has_toolchain("aarch64-linux-gnu-")) return;
  const Library libc{"aarch64-linux-gnu-"};
  const auto table = CfiTable::eh_frame(arm64_isa(), libc.file);
  Arm64Frames frames{libc.file};
  const auto start = test::hex_column("readelf -W --dyn-syms " + libc.path, " qsort_r@@", 2);
  int same = 0;
  int unknown = 0;
  std::vector<std::uint64_t> different;
  for (auto address = start; address < start + 400'000; address += 12) {
    const auto theirs = table.rule_at(address);
    const auto code = code_at(libc.file, address, 4, std::endian::little);
    if (!theirs || theirs->cfa_slot != arm64_isa().sp || code == 0xd503'201fU) continue;
    const auto ours = frames.rule_at(address);
    // For a few instructions, two places hold the return address.
    const bool is_in_register = theirs->return_address.kind == RegisterRule::Kind::in_register;
    const bool agrees = ours && ours->cfa_slot == theirs->cfa_slot && ours->cfa_offset == theirs->cfa_offset &&
                        (ours->return_address == theirs->return_address || is_in_register);
    if (ours && !agrees) different.push_back(address);
    ++(ours ? same : unknown);
  }
  CHECK(same > 20'000);
  CHECK(unknown < same / 50);
  CAPTURE(different);
  CHECK(different.empty());
}

TEST_CASE("the lazy binder of arm64 returns to the stack pointer that its caller had", "[optional]") {
  if (!test::has_toolchain("aarch64-linux-gnu-")) return;
  const Library loader{"aarch64-linux-gnu-", "ld-linux-aarch64.so.1"};
  const auto start = test::hex_column("aarch64-linux-gnu-objdump -d " + loader.path, "stp.x8, x9, .sp, #-208", 1);
  const auto rule = CfiTable::eh_frame(arm64_isa(), loader.file).rule_at(start + 4).value();
  CHECK(rule.cfa_offset == 208 + 16);
  CHECK(rule.return_address == RegisterRule::at_cfa(-8));
  CHECK(match_idiom(arm64_isa().idioms, true, loader.file, std::endian::little, start, FrameStop::interrupted)
            .value()
            .cfa_offset == 16);
}

TEST_CASE("following i386 code gives what GCC's CFI says, at every instruction of code like the vdso's", "[optional]") {
  if (!test::has_toolchain("i686-linux-gnu-")) return;
  const test::ScratchFolder folder;
  const auto path = folder.path() + "/library";
  test::output_of("i686-linux-gnu-g++ -O2 -fpic -shared -nostdlib -fno-exceptions -o " + path +
                  GENERATE(" -fno-omit-frame-pointer ", " ") +
                  test::source_path("tests/host/code/unwind/specimens/clock.cpp"));
  const auto file = ElfFile::open(File::open(path, O_RDONLY)).value();
  const auto table = CfiTable::eh_frame(i386_isa(), file);
  // Padding never runs.
  const auto lines = words_of("i686-linux-gnu-objdump -d -j .text --no-show-raw-insn " + path +
                              " | grep -E '^ +[0-9a-f]+:' | grep -vE 'nop|xchg +%ax,%ax|lea +0x0\\(%esi'");
  CHECK(lines.size() > 40);
  std::string wrong;
  for (const auto& line : lines) {
    const auto address = std::stoull(line[0], nullptr, 16);
    const auto theirs = table.rule_at(address).value();
    const auto ours = follow_i386_code(file, address);
    bool agrees = ours && (ours->cfa_slot != theirs.cfa_slot || ours->cfa_offset == theirs.cfa_offset);
    for (const std::size_t slot : {3U, 5U, 6U, 7U}) {
      // Between a push and its row, and in registers that we call lost, the two may differ.
      const auto place = agrees ? place_of(*ours, slot) : RegisterRule{};
      const auto true_place = place_of(theirs, slot);
      if (place.kind == RegisterRule::Kind::at_cfa && true_place.kind == RegisterRule::Kind::at_cfa)
        agrees = place == true_place;
    }
    if (!agrees) wrong += " " + line[0];
  }
  INFO(wrong);
  CHECK(wrong.empty());
}

TEST_CASE("each exidx entry of the C++ library means what readelf says") {
  const Library library{"arm-linux-gnueabihf-", "libstdc++.so.6"};
  struct Entry {
    bool has_table = false;
    int base = 13;
    int offset = 0;
    std::map<std::size_t, int> popped;
  };
  std::map<std::uint64_t, Entry> entries;
  Entry* entry = nullptr;
  for (const auto& line : words_of("readelf -u " + library.path + " | sed -E 's/^ +(0x.. )+ */@ /; s/[{},]/ /g'")) {
    if (line.size() < 2) continue;
    if (line[0].starts_with("0x")) entry = &entries[std::stoull(line[0], nullptr, 16)];
    if (line[0] != "@") continue;
    entry->has_table = true;
    if (line[1] == "vsp" && line.size() == 6) entry->offset += std::stoi(line[4] + line[5]);
    if (line[1] == "vsp" && line.size() == 4) *entry = {true, std::stoi(line[3].substr(1)), 0, {}};
    for (std::size_t i = 2; line[1] == "pop" && i < line.size(); ++i) {
      const auto first = std::stoi(line[i].substr(1));
      const auto dash = line[i].find('-');
      if (line[i][0] == 'r') entry->popped[static_cast<std::size_t>(first)] = entry->offset;
      const int count = dash == std::string::npos ? 1 : std::stoi(line[i].substr(dash + 2)) - first + 1;
      entry->offset += line[i][0] == 'r' ? 4 : 8 * count;
    }
  }
  int checked = 0;
  for (const auto& [address, theirs] : entries) {
    // readelf decodes no table whose personality routine it cannot name.
    if (!theirs.has_table) continue;
    const auto rule = exidx_rule_at(library.file, address).value();
    bool agrees = rule.cfa_slot == theirs.base && rule.cfa_offset == theirs.offset;
    for (const auto& [slot, offset] : theirs.popped) {
      const auto place = slot == 14 ? rule.return_address : place_of(rule, slot);
      agrees = agrees && (slot < 4 || place == RegisterRule::at_cfa(offset - theirs.offset));
    }
    if (!agrees) FAIL(library.path << " at " << address);
    ++checked;
  }
  CHECK(checked > 300);
}

}  // namespace
}  // namespace sonde::unwind
