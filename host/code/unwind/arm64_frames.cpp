#include "host/code/unwind/arm64_frames.hpp"

#include <algorithm>
#include <utility>

#include "host/code/isa/arm64/decode.hpp"
#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {
namespace {

constexpr std::uint8_t a64_first_kept = 19;
constexpr std::uint8_t a64_frame_pointer = 29;
constexpr std::uint8_t a64_link = 30;
constexpr std::uint64_t longest_a64_stretch = 1 << 18;  // In bytes.
constexpr std::uint64_t most_a64_steps_an_instruction = 64;
constexpr std::size_t most_start_up_instructions = 1 << 14;

// Of the newer instructions, only the atomic ones are common, and they write at most these two registers.
isa::Instruction a64_instruction_at(const ElfFile& program, std::uint64_t address) {
  const auto bits = static_cast<std::uint32_t>(code_at(program, address, 4, std::endian::little).value_or(0));
  if (auto known = arm64::decode(bits, address)) return std::move(*known);
  isa::Instruction other;
  for (const auto number : {bits & 31, bits >> 16 & 31}) {
    if (number != arm64::sp) other.effects.push_back({isa::Effect::Kind::forget, static_cast<isa::Register>(number)});
  }
  return other;
}

struct A64Value {
  enum class Kind : std::uint8_t {
    unknown,
    original,  // What register `number` held when the function was called.
    stack,     // The CFA plus `number`.
    constant,  // A large frame is made with one.
  };
  Kind kind = Kind::unknown;
  std::int32_t number = 0;
  friend bool operator==(const A64Value&, const A64Value&) = default;

  static A64Value original(std::uint8_t number) { return {Kind::original, number}; }
};

// What is known before an instruction, on all paths that lead there.
class A64Frame {
 public:
  static A64Frame at_call() {
    A64Frame frame;
    for (auto number = a64_first_kept; number <= a64_link; ++number) frame.values_[number] = A64Value::original(number);
    frame.values_[arm64::sp] = {A64Value::Kind::stack, 0};
    return frame;
  }
  friend bool operator==(const A64Frame&, const A64Frame&) = default;

  bool is_released() const {
    return values_[arm64::sp] == A64Value{A64Value::Kind::stack, 0} &&
           values_[a64_link] == A64Value::original(a64_link);
  }
  bool link_outlasts_call() const {
    const RegisterRule place = place_of(a64_link);
    const bool is_in_kept_register = place.number >= a64_first_kept && place.number < a64_link;
    return place.kind == RegisterRule::Kind::at_cfa || is_in_kept_register;
  }
  bool finds_caller() const { return base() && place_of(a64_link) != RegisterRule{}; }

  // False if no compiler would do that with this frame.
  bool execute(const isa::Instruction& instruction) {
    const A64Frame before = *this;
    bool stores_spent_link = false;
    bool opens_frame = false;
    for (const isa::Effect& effect : instruction.effects) {
      const A64Value sum = before.sum_of(effect.sum);
      const bool is_whole = effect.size == 8 && effect.target != isa::no_register;
      if (effect.kind == isa::Effect::Kind::store) {
        if (sum.kind != A64Value::Kind::stack || effect.sum.base != arm64::sp) continue;
        const A64Value value = is_whole ? before.values_.at(effect.target) : A64Value{};
        store(sum.number, effect.size, value);
        stores_spent_link = stores_spent_link || (effect.target == a64_link && value != A64Value::original(a64_link));
        opens_frame = opens_frame || effect.target == a64_frame_pointer;
      } else if (effect.target < values_.size()) {
        A64Value& target = values_[effect.target];
        if (effect.kind == isa::Effect::Kind::load) {
          target = is_whole ? before.saved_at(sum) : A64Value{};
        } else if (effect.kind == isa::Effect::Kind::set_high && target.kind == A64Value::Kind::constant) {
          target = bounded(target.kind, (target.number & 0xffff) | effect.sum.offset << 16);
        } else {
          target = effect.kind == isa::Effect::Kind::set ? sum : A64Value{};
        }
        opens_frame = opens_frame || effect.target == arm64::sp;
      }
    }
    const A64Value sp = values_[arm64::sp];
    if (sp.kind != A64Value::Kind::stack) return true;
    std::ranges::replace_if(
        slots_, [&](std::int32_t slot) { return slot < sp.number; }, 0);
    return sp.number <= 0 && !(stores_spent_link && opens_frame);
  }

  void return_from_call() {
    std::fill_n(values_.begin(), a64_first_kept, A64Value{});
    values_[a64_link] = {};
  }

  // Keeps what holds for both.
  void join(const A64Frame& other) {
    for (std::size_t i = 0; i < values_.size(); ++i)
      values_[i] = values_[i] == other.values_[i] ? values_[i] : A64Value{};
    for (std::size_t i = 0; i < slots_.size(); ++i) slots_[i] = slots_[i] == other.slots_[i] ? slots_[i] : 0;
  }

  std::optional<Rule> rule() const {
    if (!finds_caller()) return std::nullopt;
    Rule rule;
    rule.method = UnwindMethod::code;
    rule.cfa_slot = *base();
    rule.cfa_offset = -values_[rule.cfa_slot].number;
    rule.return_address = place_of(a64_link);
    for (auto number = a64_first_kept; number < a64_link; ++number) {
      if (place_of(number) != RegisterRule::in_register(number)) rule.saved.push_back({number, place_of(number)});
    }
    return rule;
  }

 private:
  static A64Value bounded(A64Value::Kind kind, std::int64_t number) {
    constexpr std::int64_t largest = 1 << 30;
    return number >= -largest && number <= largest ? A64Value{kind, static_cast<std::int32_t>(number)} : A64Value{};
  }

  A64Value value_of(isa::Register number) const {
    if (number == isa::no_register) return {A64Value::Kind::constant, 0};
    return number < values_.size() ? values_[number] : A64Value{};
  }

  A64Value sum_of(const isa::Sum& sum) const {
    const A64Value start = value_of(sum.base);
    if (sum.index == isa::no_register && sum.offset == 0) return start;
    const A64Value index = value_of(sum.index);
    const bool can_add = start.kind == A64Value::Kind::stack || start.kind == A64Value::Kind::constant;
    const bool is_small = bounded(start.kind, sum.offset).kind == start.kind;
    if (!can_add || !is_small || index.kind != A64Value::Kind::constant || sum.scale == 0) return {};
    return bounded(start.kind, start.number + index.number * sum.scale + sum.offset);
  }

  void store(std::int32_t offset, std::int32_t size, A64Value value) {
    std::ranges::replace_if(
        slots_, [&](std::int32_t slot) { return slot + 8 > offset && slot < offset + size; }, 0);
    if (value.kind != A64Value::Kind::original || offset >= 0) return;
    std::int32_t& slot = slots_.at(static_cast<std::size_t>(value.number - a64_first_kept));
    if (slot == 0) slot = offset;
  }

  A64Value saved_at(A64Value address) const {
    const auto slot = std::ranges::find(slots_, address.number);
    if (address.kind != A64Value::Kind::stack || address.number == 0 || slot == slots_.end()) return {};
    return A64Value::original(static_cast<std::uint8_t>(a64_first_kept + (slot - slots_.begin())));
  }

  // The register that the CFA is counted from. Those that a call keeps come first.
  std::optional<std::uint8_t> base() const {
    for (std::uint8_t number = arm64::sp + 1; number-- > 0;) {
      if (values_[number].kind == A64Value::Kind::stack) return number;
    }
    return std::nullopt;
  }

  RegisterRule place_of(std::uint8_t number) const {
    const auto slot = slots_.at(static_cast<std::size_t>(number - a64_first_kept));
    const bool is_intact = values_[number] == A64Value::original(number);
    if (slot != 0 && (!is_intact || number == a64_link)) return RegisterRule::at_cfa(slot);
    if (is_intact && number != a64_link) return RegisterRule::in_register(number);
    for (std::size_t turn = 0; turn < values_.size(); ++turn) {
      const auto holder = (a64_first_kept + turn) % values_.size();
      if (values_[holder] == A64Value::original(number)) return RegisterRule::in_register(holder);
    }
    return {};
  }

  std::array<A64Value, 32> values_{};
  std::array<std::int32_t, 12> slots_{};  // Where x19 to x30 were saved, from the CFA. 0 if they were not.
};

// The code from one function's start to the next known one. Functions that only pointers reach may lie between.
class A64Stretch {
 public:
  A64Stretch(const ElfFile& program, std::uint64_t start, std::uint64_t size, std::span<const std::uint64_t> starts,
             std::span<const std::uint64_t> taken)
      : start_{start}, starts_{starts}, taken_{taken}, steps_left_{most_a64_steps_an_instruction * (size / 4)} {
    for (std::uint64_t at = 0; at + 4 <= size; at += 4) code_.push_back(a64_instruction_at(program, start + at));
    frames_.resize(code_.size());
  }

  void explore_first_function() { settle(attempt(0, A64Frame::at_call(), true)); }

  // What is left is another function, or a case of the last switch.
  void fill_gaps() {
    for (std::size_t at = 1; at < code_.size(); ++at) {
      if (frames_[at] || code_[at].is_padding) continue;
      Trial trial = attempt(at, A64Frame::at_call(), false);
      const bool is_function = trial.is_borne_out || (!dispatch_ && is_listed(taken_, at));
      if (!trial.is_refuted && is_function) {
        dispatch_.reset();
        settle(std::move(trial));
      } else if (dispatch_ && trial.is_refuted) {
        trial = attempt(at, *dispatch_, false);
        if (!trial.is_refuted && trial.is_borne_out) settle(std::move(trial));
      }
      // Nothing starts in the middle of a run.
      while (at < code_.size() && (code_[at].flow == isa::Flow::next || code_[at].may_skip)) ++at;
    }
  }

  std::map<std::uint64_t, std::optional<Rule>> rules() const {
    std::map<std::uint64_t, std::optional<Rule>> all{{start_, std::nullopt}};
    for (std::size_t at = 0; at < frames_.size() && steps_left_ != 0; ++at) {
      auto rule = frames_[at] ? frames_[at]->rule() : std::nullopt;
      if (!are_alike(rule, all.rbegin()->second)) all[start_ + 4 * at] = std::move(rule);
    }
    return all;
  }

 private:
  using Paths = std::multimap<std::size_t, A64Frame>;

  struct Trial {
    std::map<std::size_t, A64Frame> frames;
    Paths after_calls;
    std::optional<A64Frame> dispatch;  // At a jump through a register, with a frame.
    bool is_refuted = false;
    bool is_borne_out = false;  // It calls, returns or joins known code, with a frame that fits.
  };

  static bool are_alike(const std::optional<Rule>& a, const std::optional<Rule>& b) {
    if (!a || !b) return !a && !b;
    const auto same = [](const Saved& one, const Saved& other) {
      return one.slot == other.slot && one.place == other.place;
    };
    return a->cfa_slot == b->cfa_slot && a->cfa_offset == b->cfa_offset && a->return_address == b->return_address &&
           std::ranges::equal(a->saved, b->saved, same);
  }

  bool is_listed(std::span<const std::uint64_t> addresses, std::size_t at) const {
    return std::ranges::binary_search(addresses, start_ + 4 * at);
  }

  // Nothing says which calls return. So what follows each is a trial of its own, and may prove to be the next function.
  void settle(Trial trial) {
    Paths doubts;
    for (;;) {
      if (!trial.is_refuted) {
        for (const auto& [at, frame] : trial.frames) frames_[at] = frame;
        if (trial.dispatch) dispatch_ = trial.dispatch;
        doubts.merge(trial.after_calls);
      }
      if (doubts.empty()) return;
      const auto next = doubts.extract(doubts.begin());
      trial = attempt_after_call(next.key(), next.mapped());
    }
  }

  Trial attempt_after_call(std::size_t first, const A64Frame& frame) {
    auto at = first;
    for (; at < code_.size() && code_[at].is_padding && steps_left_ != 0; ++at) --steps_left_;
    if (at == code_.size() || (!frames_[at] && is_listed(taken_, at))) return {};
    Trial trial = attempt(first, frame, false);
    // A function that only jumps through a pointer contradicts no frame.
    if (at != first && trial.dispatch && !trial.is_borne_out) return {};
    return trial;
  }

  // From a certain start, a contradiction ends only its own path.
  Trial attempt(std::size_t first, const A64Frame& frame, bool is_certain) {
    Trial trial;
    Paths paths{{first, frame}};
    while (!paths.empty() && !trial.is_refuted) {
      const auto path = paths.extract(paths.begin());
      trial.is_refuted = !step(path.key(), path.mapped(), is_certain, trial, paths) && !is_certain;
    }
    return trial;
  }

  // False at a contradiction.
  bool step(std::size_t at, A64Frame frame, bool is_certain, Trial& trial, Paths& paths) {
    if (at >= code_.size() || steps_left_ == 0) return false;
    --steps_left_;
    const auto drafted = trial.frames.find(at);
    if (const auto known = drafted != trial.frames.end() ? drafted->second : frames_[at]) {
      const bool both_fit = frame.finds_caller() && known->finds_caller();
      frame.join(*known);
      if (both_fit && !frame.finds_caller() && !is_certain) return false;
      if (frames_[at] && frame.finds_caller()) trial.is_borne_out = true;
      if (frame == *known) return true;
    }
    trial.frames[at] = frame;

    const isa::Instruction& instruction = code_[at];
    if (!frame.execute(instruction)) return false;
    if (instruction.flow == isa::Flow::next || instruction.may_skip) paths.emplace(at + 1, frame);
    if (instruction.flow == isa::Flow::call) {
      if (!frame.link_outlasts_call()) return false;
      frame.return_from_call();
      trial.after_calls.emplace(at + 1, frame);
      trial.is_borne_out = true;
    } else if (instruction.flow == isa::Flow::leave) {
      if (!frame.is_released()) return false;
      trial.is_borne_out = true;
    } else if (instruction.flow == isa::Flow::jump && instruction.targets.empty()) {
      if (!frame.is_released()) trial.dispatch = frame;
    } else if (instruction.flow == isa::Flow::jump) {
      const auto target = instruction.targets.front();
      if ((target - start_) / 4 < code_.size()) {
        paths.emplace(static_cast<std::size_t>((target - start_) / 4), frame);
      } else if (frame.is_released() && std::ranges::binary_search(starts_, target)) {
        trial.is_borne_out = true;
      }
    }
    return true;
  }

  std::uint64_t start_;
  std::span<const std::uint64_t> starts_;
  std::span<const std::uint64_t> taken_;
  std::uint64_t steps_left_;
  std::vector<isa::Instruction> code_;
  std::vector<std::optional<A64Frame>> frames_;
  std::optional<A64Frame> dispatch_;
};

}  // namespace

void Arm64Frames::find_starts() {
  auto code = program_.code();
  std::ranges::sort(code, {}, &ElfRange::address);
  std::uint64_t end = 0;
  starts_ = {program_.entry()};
  for (const ElfRange& range : code) {
    if (range.address < end) continue;
    end = range.address + range.bytes.size();
    starts_.insert(starts_.end(), {range.address, end});
    std::array<std::uint64_t, 32> pages{};
    for (std::size_t at = 0; at + 4 <= range.bytes.size(); at += 4) {
      const auto bits = load<std::uint32_t>(&range.bytes[at], std::endian::little);
      const bool is_call = bits >> 26 == 0x25;
      if (is_call || (bits & 0x9f00'0000) == 0x9000'0000) {  // BL or ADRP
        const auto decoded = arm64::decode(bits, range.address + at).value();
        if (is_call) starts_.push_back(decoded.targets.at(0));
        for (const auto& effect : decoded.effects)
          pages.at(effect.target) = static_cast<std::uint64_t>(effect.sum.offset);
      } else if (bits >> 22 == 0x244) {  // ADD of a constant
        if (const auto page = std::exchange(pages[bits >> 5 & 31], 0)) taken_.push_back(page + (bits >> 10 & 0xfff));
      }
    }
  }
  for (const ElfFunction& function : program_.functions()) {
    // The cold part of a function is jumped to with the frame of the rest.
    if (function.name.find(".cold") == std::string::npos) starts_.push_back(function.address);
  }
  // Pointers in data, and the addends of their relocations.
  std::uint64_t scanned = 0;
  for (const ElfSegment& segment : program_.segments()) {
    if (code.empty() || segment.address < scanned) continue;
    const ByteView bytes = program_.bytes_from(segment.address);
    scanned = segment.address + bytes.size();
    for (auto at = static_cast<std::size_t>((0 - segment.address) % 8); at + 8 <= bytes.size(); at += 8) {
      const auto word = load<std::uint64_t>(&bytes[at], program_.abi().byte_order);
      if (word >= code.front().address && word < end && word % 4 == 0) taken_.push_back(word);
    }
  }
  for (auto* addresses : {&starts_, &taken_}) {
    std::ranges::sort(*addresses);
    addresses->erase(std::unique(addresses->begin(), addresses->end()), addresses->end());
  }
}

std::optional<Rule> Arm64Frames::rule_at(std::uint64_t address) {
  if (starts_.empty()) find_starts();
  const auto next = std::ranges::upper_bound(starts_, address);
  if (next == starts_.begin() || next == starts_.end()) return std::nullopt;
  return rule_among(next[-1], *next - next[-1], address, true);
}

std::optional<Rule> Arm64Frames::rule_in(std::uint64_t start, std::uint64_t size, std::uint64_t address) {
  return rule_among(start, size, address, false);
}

std::optional<Rule> Arm64Frames::rule_among(std::uint64_t start, std::uint64_t size, std::uint64_t address,
                                            bool has_others) {
  size = std::min<std::uint64_t>({size, longest_a64_stretch, program_.bytes_from(start).size()}) / 4 * 4;
  if (address < start || address - start >= size || (start | address) % 4 != 0) return std::nullopt;
  auto& rules = studied_[start];
  if (rules.empty()) {
    A64Stretch stretch{program_, start, size, starts_, taken_};
    stretch.explore_first_function();
    if (has_others) stretch.fill_gaps();
    rules = stretch.rules();
  }
  return std::prev(rules.upper_bound(address))->second;
}

std::set<std::uint64_t> arm64_start_up_code(const ElfFile& program, std::optional<std::uint64_t> entry) {
  struct Walk {
    std::uint64_t address = 0;
    std::array<std::uint64_t, 32> pointers{};  // 0 where none is known.
  };
  std::vector<Walk> walks;
  if (entry) walks.push_back({*entry});
  // These are reached through the dynamic symbols.
  for (const ElfFunction& function : program.functions()) {
    const auto& name = function.name;
    if (name == "__libc_start_main" || name == "__dls2b" || name == "__dls3") walks.push_back({function.address});
  }
  std::set<std::uint64_t> reached;
  while (!walks.empty() && reached.size() < most_start_up_instructions) {
    Walk walk = walks.back();
    walks.pop_back();
    if (!reached.insert(walk.address).second) continue;
    const isa::Instruction instruction = a64_instruction_at(program, walk.address);
    for (const isa::Effect& effect : instruction.effects) {
      if (effect.kind == isa::Effect::Kind::store || effect.target >= walk.pointers.size()) continue;
      const auto base = effect.sum.base < walk.pointers.size() ? walk.pointers[effect.sum.base] : 0;
      const bool is_known = effect.sum.index == isa::no_register && (base != 0 || effect.sum.base == isa::no_register);
      const auto sum = base + static_cast<std::uint64_t>(effect.sum.offset);
      auto& target = walk.pointers[effect.target];
      target = is_known && effect.kind == isa::Effect::Kind::set ? sum : 0;
      if (is_known && effect.kind == isa::Effect::Kind::load) {
        target = code_at(program, sum, 8, program.abi().byte_order).value_or(0);
      }
    }
    if (instruction.flow == isa::Flow::jump) {
      const auto holder = code_at(program, walk.address, 4, std::endian::little).value_or(0) >> 5 & 31;
      const auto computed = walk.pointers[static_cast<std::size_t>(holder)];
      walks.push_back({instruction.targets.empty() ? computed : instruction.targets.front(), walk.pointers});
    }
    if (instruction.flow == isa::Flow::next || instruction.flow == isa::Flow::call || instruction.may_skip) {
      walks.push_back({walk.address + 4, walk.pointers});
    }
  }
  return reached;
}

}  // namespace sonde::unwind
