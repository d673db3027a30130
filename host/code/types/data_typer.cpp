#include "host/code/types/data_typer.hpp"

#include "host/code/types/tracker.hpp"

namespace sonde {
namespace types {
namespace {

// Says what one function's loads and stores touch.
class AccessNamer {
 public:
  AccessNamer(Program& program, const isa::Listing& listing)
      : program_{program},
        listing_{listing},
        facts_{program, listing},
        resolver_{program, facts_},
        interpreter_{program, listing, facts_, resolver_} {}

  std::vector<std::optional<DataAccess>> name_all() {
    std::vector<std::optional<DataAccess>> accesses(listing_.items.size());
    const FlowGraph graph{listing_.items, [&](std::size_t item) { return facts_.call_at(item).returns; }};
    leads_to_computed_jump_.resize(listing_.items.size());
    for (const auto& block : graph.blocks) {
      for (auto item = block.first; item < block.end; ++item)
        leads_to_computed_jump_[item] = block.ends_in_computed_jump;
    }
    Tracker{listing_, graph, interpreter_, resolver_}.run([&](std::size_t item, const State& state) {
      accesses[item] = access_of({item, state});
    });
    return accesses;
  }

 private:
  using Where = Resolver::Where;

  std::optional<DataAccess> access_of(Where where) {
    DataAccess access;
    std::vector<isa::Effect> moves;
    std::uint64_t size = 0;
    for (const isa::Effect& effect : listing_.items[where.item].instruction.effects) {
      if (!effect.touches_memory()) continue;
      (effect.kind == isa::Effect::Kind::load ? access.loads : access.stores) = true;
      moves.push_back(effect);
      isa::Sum next = moves.front().sum;
      next.offset = static_cast<std::int64_t>(static_cast<std::uint64_t>(next.offset) + size);
      if (effect.sum == next) size += effect.size;
    }
    if (moves.empty()) return std::nullopt;
    for (const isa::Effect& move : moves) {
      if ((access.reason = kept_for_others(move, where))) return access;
    }

    TypedPlace place = place_of(moves.front(), size, where);
    for (const isa::Effect& move : moves) {
      if (place.type != nullptr || moves.size() == 1) break;
      if (const TypedPlace part = place_of(move, move.size, where); part.type != nullptr) place = part;
    }
    if (place.type == nullptr) {
      access.reason = reason_for(place.reason, moves.front(), where);
      return access;
    }
    access.type = place.type;
    access.member = place.member->path;
    access.member_type = place.member->type_name;
    access.offset = place.member->offset;
    access.size = place.member->size;
    access.storage = place.storage;
    access.variable = place.variable != nullptr ? place.variable : "";
    return access;
  }

  // What a load from the frame finds there, or a store leaves.
  TrackedValue moved_in_frame(const isa::Effect& move, const TrackedValue& address, Where where) const {
    if (!address.is_exact(TrackedValue::Kind::frame)) return {};
    if (move.kind == isa::Effect::Kind::store)
      return move.target < isa::register_count ? where.state.registers[move.target] : TrackedValue{};
    const auto* slot = where.state.slot_at(address.offset);
    return slot != nullptr && slot->size == move.size ? slot->value : TrackedValue{};
  }

  std::optional<Untyped> kept_for_others(const isa::Effect& move, Where where) {
    const TrackedValue address = interpreter_.evaluate(move.sum, where.state);
    const TrackedValue moved = moved_in_frame(move, address, where);
    if (is_guard(address, program_) || moved.is(TrackedValue::Kind::guard)) return Untyped::stack_guard;
    if (!address.is_exact(TrackedValue::Kind::frame)) return std::nullopt;
    // PowerPC opens a frame with a link to the last, and keeps its TOC pointer there around calls.
    const bool is_fixed =
        std::ranges::any_of(listing_.fixed, [&](const auto& fixed) { return fixed.number == move.target; });
    const auto stack_pointer = listing_.convention.stack_pointer;
    const bool moves_stack =
        std::ranges::any_of(listing_.items[where.item].instruction.effects, [&](const isa::Effect& effect) {
          return effect.kind == isa::Effect::Kind::set && effect.target == stack_pointer;
        });
    // A floating-point register is pushed only to be saved.
    const bool is_pushed = moves_stack && (move.target == stack_pointer || move.is_float);
    return moved.is(TrackedValue::Kind::callers) || is_fixed || is_pushed ? std::optional{Untyped::saved_register}
                                                                          : std::nullopt;
  }

  // DWARF moves a variable to its slot only after the store, and at times only after a branch that follows.
  TypedPlace place_after(const isa::Effect& store, const TrackedValue& address, std::uint64_t size, Where where) {
    constexpr int most_steps = 12;
    const auto& items = listing_.items;
    TypedPlace place{.reason = Untyped::stack_temporary};
    auto item = where.item;
    for (int step = 0; step < most_steps && place.type == nullptr; ++step) {
      const isa::Instruction& instruction = items[item].instruction;
      const auto changes_slot = [&](const isa::Effect& effect) {
        return effect.kind == isa::Effect::Kind::store ? effect.sum == store.sum : effect.target == store.sum.base;
      };
      if (step > 0 && std::ranges::any_of(instruction.effects, changes_slot)) break;
      if (instruction.flow == isa::Flow::next || instruction.flow == isa::Flow::call || instruction.may_skip) {
        ++item;
      } else if (instruction.flow == isa::Flow::jump && instruction.targets.size() == 1) {
        item = static_cast<std::size_t>(
            std::ranges::lower_bound(items, instruction.targets[0], {}, &isa::Item::address) - items.begin());
        if (item < items.size() && items[item].address != instruction.targets[0]) break;
      } else {
        break;
      }
      if (item == items.size() || items[item].kind != isa::Item::Kind::instruction) break;
      place = resolver_.place_of(address, size, {item, where.state});
    }
    return place;
  }

  TypedPlace place_of(const isa::Effect& move, std::uint64_t size, Where where) {
    TypedPlace place = interpreter_.place_of(move.sum, size, where);
    const TrackedValue address = interpreter_.evaluate(move.sum, where.state);
    if (!address.is_exact(TrackedValue::Kind::frame)) return place;
    auto offset = address.offset;
    const Variable* variable = resolver_.stack_variable(offset, where);
    if (move.kind == isa::Effect::Kind::store && (variable == nullptr || variable->location.is_listed)) {
      place = place_after(move, address, size, where);
    }
    // A spill, or an argument, has the type of its value.
    const DataType* declared = moved_in_frame(move, address, where).declared;
    if (place.type != nullptr || declared == nullptr || size != move.size) return place;
    const Member* member = program_.members.find(*declared, 0, 0);
    return member != nullptr ? TypedPlace{declared, member, {}, DataAccess::Storage::stack} : place;
  }

  Untyped reason_for(Untyped reason, const isa::Effect& move, Where where) {
    const TrackedValue address = interpreter_.evaluate(move.sum, where.state);
    if (reason == Untyped::unnamed_global && address.is(TrackedValue::Kind::number) &&
        move.kind == isa::Effect::Kind::load) {
      const auto region = program_.image.region_of(program_.as_address(address.offset));
      const bool is_compilers = address.stride == 0 ? move.is_float : leads_to_computed_jump_[where.item];
      if (region == ProgramImage::Region::literals || (region == ProgramImage::Region::constants && is_compilers)) {
        return Untyped::literal;
      }
    }
    if (!facts_.is_described()) return Untyped::no_debug_info;
    // It is the reason why an earlier load had no type, and its result is the address here.
    const bool is_second_hand = reason == Untyped::stack_temporary && !address.is(TrackedValue::Kind::frame);
    return is_housekeeping(reason) || is_second_hand ? Untyped::untracked : reason;
  }

  Program& program_;
  const isa::Listing& listing_;
  FunctionFacts facts_;
  Resolver resolver_;
  Interpreter interpreter_;
  std::vector<bool> leads_to_computed_jump_;
};

}  // namespace
}  // namespace types

struct DataTyper::Knowledge : types::Program {
  using Program::Program;
};

DataTyper::DataTyper(const ElfFile& program, const ElfFile* debug)
    : knowledge_{std::make_unique<Knowledge>(program, debug)} {}
DataTyper::~DataTyper() = default;

std::vector<std::optional<DataAccess>> DataTyper::accesses_in(const isa::Listing& listing) {
  return types::AccessNamer{*knowledge_, listing}.name_all();
}

}  // namespace sonde
