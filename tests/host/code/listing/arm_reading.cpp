#include "tests/host/code/listing/arm_reading.hpp"

#include <algorithm>
#include <array>

#include "tests/host/code/listing/arm_syntax.hpp"

namespace sonde::test {
namespace {

class ArmReading {
 public:
  ArmReading(std::string mnemonic, std::string_view operands, std::uint64_t address, bool is_thumb)
      : name_{std::move(mnemonic)},
        operands_{split_operands(operands)},
        pc_value_{static_cast<std::int64_t>(address) + (is_thumb ? 4 : 8)} {
    const auto dot = std::min(name_.find('.'), name_.size());
    type_ = name_.substr(dot);
    name_.resize(dot);
    take_condition();
    take_flags();
  }

  std::optional<std::uint8_t> condition() const { return told_.condition; }

  isa::Instruction read() {
    if (const auto addressing = addressing_of(operands_, number_of)) {
      transfer(*addressing);
    } else if (starts_with_any(name_, {"push", "pop", "vpush", "vpop", "ldm", "stm", "vldm", "vstm"})) {
      transfer_many();
    } else if (!branch()) {
      compute();
    }
    told_.sets_flags |= told_.flow == isa::Flow::call;
    return told_;
  }

 private:
  using enum isa::Effect::Kind;
  static constexpr isa::Register sp = 13, lr = 14, pc = 15, none = isa::no_register;

  static isa::Register number_of(std::string_view name) {
    constexpr std::array<std::string_view, 16> names{"r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7",
                                                     "r8", "r9", "sl", "fp", "ip", "sp", "lr", "pc"};
    const auto* found = std::ranges::find(names, name.substr(0, name.find('!')));
    return found != names.end() ? static_cast<isa::Register>(found - names.begin()) : none;
  }
  isa::Register operand(std::size_t position) const {
    return position < operands_.size() ? number_of(operands_[position]) : none;
  }

  void take_condition() {
    const bool only_seems =
        is_one_of(name_, {"teq",   "svc",   "mls",   "movs",   "lsls",   "muls",   "bics",  "adcs", "sbcs",
                          "rscs",  "vmls",  "vnmls", "vcls",   "vceq",   "vcge",   "vcgt",  "vcle", "vclt",
                          "vacge", "vacgt", "smmls", "umulls", "smulls", "umlals", "smlals"});
    if (name_.size() < 3 || only_seems || name_.starts_with("vsel")) return;
    auto suffix = name_.substr(name_.size() - 2);
    if (suffix == "hs" || suffix == "lo") suffix = suffix == "hs" ? "cs" : "cc";
    const auto place = std::string_view{"eq ne cs cc mi pl vs vc hi ls ge lt gt le"}.find(suffix);
    if (place == std::string_view::npos) return;
    told_.condition = static_cast<std::uint8_t>(place / 3);
    told_.may_skip = true;
    name_.resize(name_.size() - 2);
  }

  void take_flags() {
    const bool has_s =
        name_.ends_with('s') &&
        is_one_of(name_.substr(0, name_.size() - 1),
                  {"and", "eor", "sub", "rsb", "add", "adc", "sbc", "rsc", "orr",   "orn",   "mov",   "bic",  "mvn",
                   "neg", "lsl", "lsr", "asr", "ror", "rrx", "mul", "mla", "umull", "smull", "umlal", "smlal"});
    if (has_s) name_.pop_back();
    told_.sets_flags = has_s || is_one_of(name_, {"cmp", "cmn", "tst", "teq", "msr"}) ||
                       std::ranges::count(operands_, "APSR_nzcv") != 0;
  }

  isa::Sum resolved(isa::Sum sum, bool rounds) const {
    if (sum.base == pc) sum = {none, sum.index, sum.scale, sum.offset + (rounds ? pc_value_ & ~3 : pc_value_)};
    if (sum.index == pc) sum = {sum.base, none, 1, sum.offset + sum.scale * pc_value_};
    return sum;
  }

  void write(isa::Effect::Kind kind, isa::Register target, isa::Sum sum = {}) {
    const auto is_loaded = [&](const isa::Effect& each) { return each.kind == load && each.target == target; };
    if (target == pc) told_.flow = sum == isa::Sum{lr} ? isa::Flow::leave : isa::Flow::jump;
    if (target < pc && std::ranges::none_of(told_.effects, is_loaded)) told_.effects.push_back({kind, target, sum});
  }

  void access(bool loads, isa::Register target, isa::Sum& address, std::size_t size, bool is_float = false) {
    told_.effects.push_back(
        {loads ? load : store, target == pc ? none : target, address, static_cast<std::uint16_t>(size), is_float});
    address.offset += static_cast<std::int64_t>(size);
    if (loads && target == pc) told_.flow = isa::Flow::jump;
  }

  // "{d8-d11}" has four.
  static std::size_t count_of(const Words& list) {
    const auto dash = list[0].find('-');
    return dash == std::string::npos ? list.size()
                                     : std::stoul(list[0].substr(dash + 2)) - std::stoul(list[0].substr(1)) + 1;
  }

  std::size_t vector_bytes() const {
    if (operands_[0].find('[') == std::string::npos) return 8 * count_of(inside(operands_[0]));
    return std::stoul(name_.substr(3)) * std::stoul(type_.substr(1)) / 8;
  }

  void transfer(Addressing addressing) {
    auto address = resolved(addressing.address, !name_.starts_with("tb"));
    const bool loads = name_.find("st") > 1;
    const bool has_status = starts_with_any(name_, {"strex", "stlex"});
    const auto first = operand(has_status ? 1 : 0);
    // objdump gives coprocessors 1 and 2 the names of the old FPA; glibc means iWMMXt.
    if (starts_with_any(name_, {"pl", "ldc", "stc", "ldf", "stf", "lfm", "sfm"})) {
      access(loads, none, address, 0);
    } else if (name_.starts_with("tb")) {
      access(true, pc, address, name_ == "tbb" ? 1 : 2);
    } else if (is_one_of(name_, {"vldr", "vstr"})) {
      access(loads, none, address, operands_[0][0] == 'd' ? 8 : 4, true);
    } else if (name_.starts_with('v')) {
      if (addressing.new_base == address) addressing.new_base->offset = static_cast<std::int64_t>(vector_bytes());
      access(loads, none, address, vector_bytes());
    } else if (name_.ends_with('d')) {
      // In ARM code, objdump leaves out the second of a pair.
      const auto second = operand(has_status ? 2 : 1);
      access(loads, first, address, 4);
      access(loads, second != none ? second : static_cast<isa::Register>(first + 1), address, 4);
    } else {
      const auto width = name_.ends_with('t') ? name_[name_.size() - 2] : name_.back();
      access(loads, first, address, width == 'b' ? 1 : width == 'h' ? 2 : 4);
    }
    if (has_status) write(forget, operand(0));
    if (addressing.new_base) write(set, addressing.new_base->base, *addressing.new_base);
    if (told_.flow == isa::Flow::jump && address.base == sp && addressing.new_base) told_.flow = isa::Flow::leave;
  }

  void transfer_many() {
    const bool uses_stack = operands_.size() == 1;
    const auto list = inside(operands_.back());
    const std::size_t size = list[0][0] == 'd' ? 8 : 4;
    const auto bytes = static_cast<std::int64_t>(size * count_of(list));
    const bool goes_down = name_.ends_with("push") || name_.ends_with("db") || name_.ends_with("da");
    const bool skips = name_.ends_with("ib") || name_.ends_with("da");
    isa::Sum address{.base = uses_stack ? sp : operand(0), .offset = (goes_down ? -bytes : 0) + (skips ? 4 : 0)};
    const bool loads = starts_with_any(name_, {"pop", "vpop", "ld", "vld"});
    const bool is_float = name_.starts_with('v');
    for (std::size_t i = 0; i < count_of(list); ++i)
      access(loads, is_float ? none : number_of(list[i]), address, size, is_float);
    if (uses_stack || operands_[0].ends_with('!'))
      write(set, address.base, {.base = address.base, .offset = goes_down ? -bytes : bytes});
    if (told_.flow == isa::Flow::jump) told_.flow = isa::Flow::leave;
  }

  bool branch() {
    if (!is_one_of(name_, {"b", "bl", "blx", "bx", "cbz", "cbnz"})) return false;
    told_.flow = name_.starts_with("bl") ? isa::Flow::call : operand(0) == lr ? isa::Flow::leave : isa::Flow::jump;
    told_.may_skip |= name_.starts_with("cb");
    if (number_of(operands_.back()) == none) told_.targets = {std::stoull(operands_.back(), nullptr, 16)};
    return true;
  }

  void add_or_subtract() {
    const bool is_short = operands_.size() == 2;
    auto sum = second_operand(operands_, is_short ? 1 : 2, number_of);
    sum.base = operand(is_short ? 0 : 1);
    if (name_.starts_with("sub")) sum = {sum.base, sum.index, sum.index == none ? 1 : -sum.scale, -sum.offset};
    write(set, operand(0), resolved(sum, sum.index == none));
  }

  void compute() {
    const auto target = operand(0);
    const bool has_constant = operands_.size() == 2 && operands_[1].starts_with('#');
    const auto constant = immediate(operands_.back());
    told_.is_padding = name_ == "nop";
    if (name_ == "udf") told_.flow = isa::Flow::stop;
    if (is_one_of(name_, {"cmp", "cmn", "tst", "teq"})) return;
    if (name_ == "svc") return write(forget, 0);
    if (is_one_of(name_, {"add", "addw", "sub", "subw"})) return add_or_subtract();
    if (is_one_of(name_, {"mov", "movw", "mvn"}) && has_constant)
      return write(set, target, {.offset = name_ == "mvn" ? ~constant : constant});
    if (name_ == "movt") return write(set_high, target, {.offset = constant});
    if (name_ == "mov" && operands_.size() == 2) return write(set, target, resolved({operand(1)}, false));
    if ((name_ == "lsl" && constant != 0) || (name_ == "mov" && operands_[2].starts_with("lsl#"))) {
      return write(set, target, {none, operand(1), std::int64_t{1} << constant});
    }
    if (name_ == "rsb" && operands_.size() == 3 && operand(2) != none)
      return write(set, target, {operand(2), operand(1), -1});
    if (is_one_of(name_, {"mla", "mls", "smlabb", "smlabt", "smlatb", "smlatt"}))
      return write(set, target, {operand(3), 0, 0});
    if (is_one_of(name_, {"uxtab", "uxtah", "sxtab", "sxtah"})) return write(set, target, {operand(1), 0, 0});
    if (name_ == "mrc" && operands_ == Words{"15", "0", operands_[2], "cr13", "cr0", "{3}"})
      return write(set, operand(2), {isa::thread_pointer});
    if (name_.starts_with("mr") && name_ != "mrs") write(forget, operand(2));
    write(forget, target);
    const bool writes_two = starts_with_any(name_, {"umull", "smull", "umlal", "smlal", "smlsl", "umaal", "vmov"});
    if (writes_two && target != none) write(forget, operand(1));
    if (name_.starts_with("mrrc")) write(forget, operand(3));
  }

  std::string name_;
  std::string type_;  // What follows a dot.
  Words operands_;
  std::int64_t pc_value_;
  isa::Instruction told_;
};

}  // namespace

std::string judge_arm(const isa::Item& item, const ObjdumpLine& line, bool is_thumb, bool is_linked) {
  if (line.mnemonic.starts_with('.')) return "it is data";
  auto told = ArmReading{line.mnemonic, line.operands, item.address, is_thumb}.read();
  if (ArmReading{item.mnemonic, "", item.address, is_thumb}.condition() != told.condition)
    return "its text has another condition";
  if (is_linked && told.flow == isa::Flow::jump) told.flow = isa::Flow::call;
  // The text does not show a table's cases, and GCC may jump to one through LR.
  if (told.flow == isa::Flow::leave && item.instruction.targets.size() > 1) told.flow = isa::Flow::jump;
  if (told.flow == isa::Flow::jump && told.targets.empty()) told.targets = item.instruction.targets;
  return difference(item.instruction, told, WordSize::bits32);
}

}  // namespace sonde::test
