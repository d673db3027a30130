#include <algorithm>
#include <array>

#include "common/abi/target.hpp"
#include "host/code/isa/arm/instruction.hpp"
#include "tests/host/code/symbols/toolchain.hpp"

namespace sonde::test {
namespace {

using arm::Operation;

// "   10418:\tf7ff ff6a \tbl\t102f0 <abort>"
struct Line {
  std::uint32_t address = 0;
  arm::InstructionSet set = arm::InstructionSet::arm;
  Bytes bytes;
  std::string_view mnemonic;
  std::string_view operands;
};

std::uint32_t hex_number(std::string_view text) {
  return static_cast<std::uint32_t>(std::stoul(std::string{text}, nullptr, 16));
}

std::optional<Line> parse_line(std::string_view text) {
  const auto address = take_until(text, '\t');
  auto groups = take_until(text, '\t');
  Line line{0, arm::InstructionSet::thumb, {}, take_until(text, '\t'), take_until(text, '\t')};
  if (!address.ends_with(':') || line.mnemonic.empty() || line.mnemonic.starts_with('.')) return std::nullopt;
  line.address = hex_number(address);
  for (auto group = take_until(groups, ' '); !group.empty(); group = take_until(groups, ' ')) {
    if (group.size() == 8) line.set = arm::InstructionSet::arm;
    append_unsigned(line.bytes, hex_number(group), group.size() / 2, std::endian::little);
  }
  return line;
}

std::uint16_t registers_in(std::string_view text) {
  constexpr std::array<std::string_view, 16> names{"r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7",
                                                   "r8", "r9", "sl", "fp", "ip", "sp", "lr", "pc"};
  unsigned set = 0;
  for (unsigned number = 0; number < names.size(); ++number) {
    if (text.find(names.at(number)) != std::string_view::npos) set |= 1U << number;
  }
  return static_cast<std::uint16_t>(set);
}

// The core registers that an instruction writes, by the rules of the assembler's syntax.
std::uint16_t written_by(const Line& line) {
  const auto is = [&](std::initializer_list<std::string_view> stems) {
    return std::ranges::any_of(stems, [&](std::string_view stem) { return line.mnemonic.starts_with(stem); });
  };
  auto rest = line.operands;
  const auto first = registers_in(take_until(rest, ','));
  const auto second = registers_in(take_until(rest, ','));
  const auto list = registers_in(line.operands.substr(std::min(line.operands.find('{'), line.operands.size())));
  const auto bracket = line.operands.rfind(" [");
  const auto address = bracket != std::string_view::npos ? line.operands.substr(bracket) : "";
  const bool steps = address.ends_with('!') || address.find("],") != std::string_view::npos;
  const unsigned base = steps ? registers_in(address.substr(0, 4)) : 0;
  const unsigned list_base = line.operands.find("!,") != std::string_view::npos ? first : 0;
  unsigned written = first | base;
  if (is({"push", "pop", "vpush", "vpop"})) written = 1U << arm::sp | (is({"pop"}) ? list : 0);
  if (is({"ldm", "stm", "vldm", "vstm", "fldm", "fstm"})) written = list_base | (is({"ldm"}) ? list : 0);
  if (is({"str", "cmp", "cmn", "tst", "teq", "pld", "stc", "ldc", "mcr"}) && !is({"strex"})) written = base;
  if (is({"mrc"})) written = registers_in(take_until(rest, ',')) & 0x7fff;
  if (is({"umull", "smull", "umlal", "smlal", "umaal"}) || (is({"vmov"}) && first != 0)) written |= second;
  // In ARM code, objdump leaves out the second of a pair.
  if (is({"ldrd", "ldrexd"})) written |= line.set == arm::InstructionSet::arm ? first * 2U : second;
  return static_cast<std::uint16_t>(written);
}

std::int32_t immediate_of(const Line& line) {
  const auto mark = line.operands.rfind('#');
  if (mark == std::string_view::npos) return 0;
  return static_cast<std::int32_t>(std::stoll(std::string{line.operands.substr(mark + 1)}));
}

bool agrees(const Line& line, const arm::ArmInstruction& ours) {
  if (ours.size != line.bytes.size()) return false;
  const auto value = static_cast<std::int32_t>(ours.value);
  const bool is_plain = ours.index == arm::no_register && ours.source != arm::pc;
  switch (ours.operation) {
    case Operation::invalid:
      return false;
    case Operation::branch:
    case Operation::branch_if_zero:
    case Operation::call: {
      const auto target = line.operands.substr(ours.operation == Operation::branch_if_zero ? 4 : 0);
      const bool is_thumb = (line.set == arm::InstructionSet::thumb) != line.mnemonic.starts_with("blx");
      return ours.value == (hex_number(target) | (is_thumb ? 1 : 0));
    }
    case Operation::call_register:
    case Operation::exchange:
      return line.mnemonic.starts_with(ours.operation == Operation::exchange ? "bx" : "blx") &&
             registers_in(line.operands) == 1U << ours.source;
    case Operation::table_branch:
      return line.mnemonic == (ours.bytes == 1 ? "tbb" : "tbh");
    case Operation::padding:
      return line.mnemonic.starts_with("nop");
    case Operation::add:
      if (is_plain && value != (line.mnemonic.starts_with("sub") ? -1 : 1) * std::int64_t{immediate_of(line)}) {
        return value == INT32_MIN;
      }
      break;
    case Operation::set:
      if (value != (line.mnemonic.starts_with("mvn") ? ~immediate_of(line) : immediate_of(line))) return false;
      break;
    case Operation::load:
    case Operation::store:
      if (is_plain && line.operands.find(" [") != std::string_view::npos && !line.mnemonic.starts_with("stc") &&
          !line.mnemonic.starts_with("ldc") &&
          static_cast<std::int32_t>(ours.step != 0 ? ours.step : ours.value) != immediate_of(line)) {
        return false;
      }
      break;
    default:
      break;
  }
  return ours.writes == written_by(line);
}

}  // namespace

TEST_CASE("sizes, targets, offsets and written registers are objdump's, in the C library and in ARM code") {
  const std::string tools = "arm-linux-gnueabihf-";
  const ScratchFolder folder;
  const auto program = folder.path() + "/program";
  const auto listing =
      output_of(tools + "g++ -O2 -marm -static '" + source_path("tests/host/code/unwind/arm/specimens/constructs.cpp") +
                "' -o " + program + " && " + tools + "objdump -d " + program);
  std::array<std::size_t, 2> counts{};
  std::vector<std::string> wrong;
  for (std::string_view rest = listing; !rest.empty() && wrong.size() < 30;) {
    const auto text = take_until(rest, '\n');
    const auto line = parse_line(text);
    if (!line) continue;
    ++counts.at(static_cast<std::size_t>(line->set));
    if (!agrees(*line, arm::decode(line->set, line->bytes, std::endian::little, line->address)))
      wrong.emplace_back(text);
  }
  CAPTURE(wrong);
  CHECK(wrong.empty());
  CHECK(counts[0] > 1000);
  CHECK(counts[1] > 50000);
}

TEST_CASE("an instruction that is cut short or misplaced is invalid") {
  const Bytes push_wide{0x2d, 0xe9, 0xf0, 0x4f};
  CHECK(arm::decode_thumb(push_wide, std::endian::little, 0).word_count == 9);
  CHECK(arm::decode_thumb(ByteView{push_wide}.first(3), std::endian::little, 0).operation == Operation::invalid);
  CHECK(arm::decode_arm(ByteView{push_wide}.first(3), std::endian::little, 0).operation == Operation::invalid);
  CHECK(arm::decode_arm(push_wide, std::endian::little, 2).operation == Operation::invalid);
}

}  // namespace sonde::test
