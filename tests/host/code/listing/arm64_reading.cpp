#include <cctype>

#include "tests/host/code/listing/arm_reading.hpp"
#include "tests/host/code/listing/arm_syntax.hpp"

namespace sonde::test {
namespace {

class Arm64Reading {
 public:
  explicit Arm64Reading(const ObjdumpLine& line) : name_{line.mnemonic}, operands_{split_operands(line.operands)} {}

  isa::Instruction read() {
    if (const auto addressing = addressing_of(operands_, number_of)) {
      transfer(*addressing);
    } else if (is_one_of(name_, {"ldr", "ldrsw", "prfm"})) {
      transfer({{.offset = place()}, {}});
    } else if (!branch()) {
      compute();
    }
    return told_;
  }

 private:
  using enum isa::Effect::Kind;
  static constexpr isa::Register none = isa::no_register;

  static isa::Register number_of(std::string_view name) {
    if (name == "sp" || name == "wsp") return 31;
    const bool is_general = name.size() > 1 && (name[0] == 'x' || name[0] == 'w') && std::isdigit(name[1]) != 0;
    return is_general ? static_cast<isa::Register>(std::stoi(std::string{name.substr(1)})) : none;
  }
  isa::Register operand(std::size_t position) const {
    return position < operands_.size() ? number_of(operands_[position]) : none;
  }
  std::int64_t place() const { return static_cast<std::int64_t>(std::stoull(operands_.back(), nullptr, 16)); }

  static std::size_t bytes_of(char letter) {
    return letter == 'b' ? 1 : letter == 'h' ? 2 : letter == 'w' || letter == 's' ? 4 : letter == 'q' ? 16 : 8;
  }

  // "{v0.16b-v3.16b}", "{v0.s, v1.s}[1]", or "{v0.2d}" after LD1R.
  std::size_t structure_bytes() const {
    const auto list = inside(operands_[0].substr(0, operands_[0].find('}') + 1));
    const auto dash = list[0].find('-');
    const auto count = dash == std::string::npos
                           ? list.size()
                           : std::stoul(list[0].substr(dash + 2)) - std::stoul(list[0].substr(1)) + 1;
    const bool is_one_lane = name_.ends_with('r') || operands_[0].ends_with(']');
    return count * bytes_of(list[0].back()) * (is_one_lane ? 1 : std::stoul(list[0].substr(list[0].find('.') + 1)));
  }

  void write(isa::Effect::Kind kind, isa::Register target, isa::Sum sum = {}) {
    if (target != none) told_.effects.push_back({kind, target, sum});
  }

  void transfer(Addressing addressing) {
    const bool has_status = starts_with_any(name_, {"stx", "stlx"});
    const std::size_t first = has_status ? 1 : 0;
    const char letter = operands_[first][0];
    auto size = bytes_of(std::string_view{"bhw"}.find(name_.back()) != std::string_view::npos ? name_.back() : letter);
    if (letter == '{') size = structure_bytes();
    if (name_.starts_with("prf")) size = 0;
    const std::size_t count = name_.ends_with('p') || name_ == "ldpsw" ? 2 : 1;
    for (std::size_t i = 0; i < count; ++i) {
      told_.effects.push_back({name_.starts_with("st") ? store : load, operand(first + i), addressing.address,
                               static_cast<std::uint16_t>(size), letter == 's' || letter == 'd'});
      addressing.address.offset += static_cast<std::int64_t>(size);
    }
    if (has_status) write(forget, operand(0));
    if (addressing.new_base) write(set, addressing.new_base->base, *addressing.new_base);
  }

  bool branch() {
    told_.may_skip = starts_with_any(name_, {"b.", "cbz", "cbnz", "tbz", "tbnz"});
    if (told_.may_skip || is_one_of(name_, {"b", "br"})) told_.flow = isa::Flow::jump;
    if (is_one_of(name_, {"bl", "blr"})) told_.flow = isa::Flow::call;
    if (name_.starts_with("ret")) told_.flow = isa::Flow::leave;
    if (is_one_of(name_, {"brk", "udf", "hlt"})) told_.flow = isa::Flow::stop;
    if (told_.may_skip || is_one_of(name_, {"b", "bl"})) told_.targets = {static_cast<std::uint64_t>(place())};
    return told_.flow != isa::Flow::next;
  }

  void compute() {
    const auto target = operand(0);
    told_.is_padding = name_ == "nop";
    if (name_ == "svc") return write(forget, 0);
    if (name_ == "dc" && operands_[0] == "zva") told_.effects.push_back({store, none, {operand(1)}});
    if (target == none || is_one_of(name_, {"cmp", "cmn", "tst", "ccmp", "ccmn"})) return;
    const bool is_narrow = operands_[0][0] == 'w';
    const auto constant = immediate(operands_.back());
    if (name_ == "mov" && operands_[1].starts_with('#')) return write(set, target, {.offset = constant});
    if (name_ == "mov" && operands_[1].ends_with("zr")) return write(set, target);
    if (name_ == "movk" && operands_.back() == "lsl#16")
      return write(set_high, target, {.offset = immediate(operands_[1])});
    if (!is_narrow && is_one_of(name_, {"add", "adds", "sub", "subs"}) && operand(1) != none) {
      auto sum = second_operand(operands_, 2, number_of);
      if (name_.starts_with("sub")) sum = {none, sum.index, sum.index == none ? 1 : -sum.scale, -sum.offset};
      sum.base = operand(1);
      return write(set, target, sum);
    }
    if (is_narrow) return write(forget, target);
    if (name_.starts_with("adr")) return write(set, target, {.offset = place()});
    if (name_ == "mov" && operand(1) != none) return write(set, target, {operand(1)});
    if (name_ == "mrs" && operands_[1] == "tpidr_el0") return write(set, target, {isa::thread_pointer});
    if (name_ == "csel") return write(choose, target, {operand(1), operand(2)});
    if (is_one_of(name_, {"madd", "msub", "smaddl", "umaddl", "smsubl", "umsubl"}))
      return write(set, target, {operand(3), 0, 0});
    const auto shift = is_one_of(name_, {"lsl", "sbfiz", "ubfiz"}) ? immediate(operands_[2]) : 0;
    if (shift > 0 && shift < 32) return write(set, target, {none, operand(1), std::int64_t{1} << shift});
    write(forget, target);
  }

  std::string name_;
  Words operands_;
  isa::Instruction told_;
};

}  // namespace

std::string judge_arm64(const isa::Item& item, const ObjdumpLine& line) {
  if (line.mnemonic.starts_with('.')) return "it is data";
  return difference(item.instruction, Arm64Reading{line}.read(), WordSize::bits64);
}

}  // namespace sonde::test
