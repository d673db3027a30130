#include "tests/host/code/listing/objdump.hpp"

#include <fcntl.h>

#include <algorithm>
#include <set>
#include <sstream>

#include <fmt/core.h>

#include "tests/host/code/listing/operand_text.hpp"
#include "tests/host/code/symbols/toolchain.hpp"

namespace sonde::test {
namespace {

std::string register_text(isa::Register number) {
  if (number == isa::no_register) return "_";
  return number == isa::thread_pointer ? "tp" : fmt::format("r{}", number);
}

std::string sum_text(const isa::Sum& sum) {
  std::string text = sum.base != isa::no_register ? register_text(sum.base) : "";
  if (sum.index != isa::no_register) {
    text +=
        (text.empty() ? "" : "+") + register_text(sum.index) + (sum.scale != 1 ? fmt::format("*{}", sum.scale) : "");
  }
  if (text.empty()) return std::to_string(sum.offset);
  return sum.offset != 0 ? fmt::format("{}{:+}", text, sum.offset) : text;
}

std::string effect_text(const isa::Effect& effect) {
  using enum isa::Effect::Kind;
  const auto target = register_text(effect.target);
  const auto access = fmt::format("{}{} {}", effect.size, effect.is_float ? "f" : "", sum_text(effect.sum));
  switch (effect.kind) {
    case forget:
      return target + " = ?";
    case number:
      return target + " = number";
    case set:
      return target + " = " + sum_text(effect.sum);
    case choose:
      return target + " = " + register_text(effect.sum.base) + " or " + register_text(effect.sum.index);
    case set_high:
      return target + " high = " + sum_text(effect.sum);
    case load:
      return target + " = load" + access;
    default:
      return "store" + access + " = " + target;
  }
}

void print_commonest(const std::map<std::string, std::size_t>& undecoded) {
  std::multimap<std::size_t, std::string, std::greater<>> by_count;
  for (const auto& [mnemonic, count] : undecoded) by_count.emplace(count, mnemonic);
  std::string text;
  for (int room = 8; const auto& [count, mnemonic] : by_count) {
    if (room-- > 0) text += fmt::format(" {} {}", mnemonic, count);
  }
  if (!text.empty()) fmt::print("  undecoded most:{}\n", text);
}

}  // namespace

ElfFile open_elf(const std::string& path) {
  INFO(path << ": scripts/test installs what the tests need");
  auto file = ElfFile::open(File::open(path, O_RDONLY));
  REQUIRE(file);
  return std::move(file).value();
}

std::map<std::uint64_t, ObjdumpLine> objdump_lines(const std::string& objdump, const std::string& path) {
  std::map<std::uint64_t, ObjdumpLine> lines;
  std::istringstream text{output_of(objdump + " -dzw '" + path + "'")};
  for (std::string line; std::getline(text, line);) {
    // "  address:\tbytes\tmnemonic operands"
    const auto colon = line.find(":\t");
    const auto tab = colon != std::string::npos ? line.find('\t', colon + 2) : colon;
    if (tab == std::string::npos) continue;
    std::size_t digits = 0;
    for (const char* at = &line[colon + 2]; *at != '\t'; ++at) digits += *at != ' ' ? 1 : 0;
    const auto gap = std::min(line.find_first_of(" \t", tab + 1), line.size());
    const auto operands = std::min(line.find_first_not_of(" \t", gap), line.size());
    std::uint64_t address = std::stoull(line, nullptr, 16);
    ObjdumpLine parsed{digits / 2, line.substr(tab + 1, gap - tab - 1), line.substr(operands)};
    // objdump joins x86's "wait" to the next instruction, as in "fstcw". The CPU runs two.
    if (objdump.starts_with("x86") && line.compare(colon + 2, 4, "9b d") == 0) {
      lines.emplace(address++, ObjdumpLine{1, "fwait", ""});
      parsed = {parsed.size - 1, "fn" + parsed.mnemonic.substr(1), parsed.operands};
    }
    lines.emplace_hint(lines.end(), address, std::move(parsed));
  }
  return lines;
}

std::vector<ElfFunction> functions_with_frames(const std::string& objdump, const std::string& path) {
  std::istringstream text{output_of(objdump + " --dwarf=frames,no-follow-links '" + path +
                                    "' | grep ' FDE ' | sed 's/.*pc=//; s/[.][.]/ /'")};
  std::vector<ElfFunction> functions;
  for (std::uint64_t start = 0, end = 0; text >> std::hex >> start >> end;)
    functions.push_back({start, end - start, {}});
  return functions;
}

Agreement compare_with_objdump(const std::string& objdump, const std::string& path,
                               const std::vector<ElfFunction>& functions, const Judge& judge) {
  const auto lines = objdump_lines(objdump, path);
  const auto file = open_elf(path);
  const auto lister = Lister::of(file, file.has_symtab() ? &file : nullptr);
  REQUIRE(lister);

  Agreement counts;
  std::set<std::string> shown;
  const auto complain = [&](const isa::Item& item, const std::string& fault) {
    ++counts.wrong;
    if (!shown.insert(item.mnemonic).second) return;
    fmt::print("{:x}: {} {} [{}]: {}\n", item.address, item.mnemonic, item.operands, describe(item.instruction), fault);
  };
  std::set<std::uint64_t> listed;
  std::map<std::string, std::size_t> unknown;
  for (auto function : functions) {
    if (!listed.insert(function.address).second) continue;
    // The frame of a signal's trampoline starts a byte early, for unwinders that look before a return address.
    if (!lines.contains(function.address) && lines.contains(function.address + 1)) {
      function = {function.address + 1, function.size - 1, function.name};
    }
    auto next = function.address;
    for (const auto& item : lister->list(function).items) {
      if (item.address != next) complain(item, "it does not follow the last item");
      next = item.address + item.bytes.size();
      if (item.kind != isa::Item::Kind::instruction) {
        ++(item.kind == isa::Item::Kind::data ? counts.data : counts.undecoded);
        if (item.kind == isa::Item::Kind::undecoded && lines.contains(item.address))
          ++unknown[lines.at(item.address).mnemonic];
        continue;
      }
      ++counts.instructions;
      if (std::ranges::any_of(item.instruction.effects, &isa::Effect::touches_memory)) ++counts.accesses;
      if (!item.instruction.targets.empty()) ++counts.branches;
      const auto line = lines.find(item.address);
      if (line == lines.end() || line->second.size != item.bytes.size()) {
        complain(item, "objdump has other boundaries");
      } else if (const auto fault = judge(item, line->second); !fault.empty()) {
        complain(item, fault + ", by objdump's " + line->second.mnemonic + " " + line->second.operands);
      } else if (item.mnemonic == line->second.mnemonic) {
        ++counts.texts;
        if (!have_same_operands(item, line->second, file.machine()))
          complain(item, "its text is not " + line->second.operands);
      }
    }
    if (next != function.address + function.size) complain({}, fmt::format("{:x} is not covered", function.address));
  }
  fmt::print("{}: {} instructions ({} accesses, {} branches, {} texts), {} wrong; {} undecoded, {} of data\n", path,
             counts.instructions, counts.accesses, counts.branches, counts.texts, counts.wrong, counts.undecoded,
             counts.data);
  print_commonest(unknown);
  return counts;
}

std::string describe(const isa::Instruction& instruction) {
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : "; ") + part; };
  for (const auto& effect : instruction.effects) add(effect_text(effect));
  if (instruction.flow != isa::Flow::next) {
    add(std::array{"", "jump", "call", "leave", "stop"}.at(static_cast<std::size_t>(instruction.flow)));
  }
  for (const auto target : instruction.targets) text += fmt::format(" {:#x}", target);
  if (instruction.is_padding) add("padding");
  return instruction.may_skip ? text + "?" : text;
}

}  // namespace sonde::test
