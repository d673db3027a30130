#include "host/types/data_typer.hpp"

#include "host/types/tracker.hpp"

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

    Place place = place_of(moves.front(), size, where);
    for (const isa::Effect& move : moves) {
      if (place.type != nullptr || moves.size() == 1) break;
      if (const Place part = place_of(move, move.size, where); part.type != nullptr) place = part;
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
  Value moved_in_frame(const isa::Effect& move, const Value& address, Where where) const {
    if (!address.is_exact(Value::Kind::frame)) return {};
    if (move.kind == isa::Effect::Kind::store)
      return move.target < isa::register_count ? where.state.registers[move.target] : Value{};
    const auto* slot = where.state.slot_at(address.offset);
    return slot != nullptr && slot->size == move.size ? slot->value : Value{};
  }

  std::optional<Untyped> kept_for_others(const isa::Effect& move, Where where) {
    const Value address = interpreter_.evaluate(move.sum, where.state);
    const Value moved = moved_in_frame(move, address, where);
    if (is_guard(address, program_) || moved.is(Value::Kind::guard)) return Untyped::stack_guard;
    if (!address.is_exact(Value::Kind::frame)) return std::nullopt;
    // PowerPC opens a frame with a link to the last, and keeps its TOC pointer there around calls.
    const bool is_fixed =
        std::ranges::any_of(listing_.fixed, [&](const auto& fixed) { return fixed.number == move.target; });
    const bool is_link = move.target == listing_.convention.stack_pointer && move.kind == isa::Effect::Kind::store &&
                         listing_.items[where.item].instruction.effects.size() > 1;
    return moved.is(Value::Kind::callers) || is_fixed || is_link ? std::optional{Untyped::saved_register}
                                                                 : std::nullopt;
  }

  Place place_of(const isa::Effect& move, std::uint64_t size, Where where) {
    Place place = interpreter_.place_of(move.sum, size, where);
    const Value address = interpreter_.evaluate(move.sum, where.state);
    if (!address.is_exact(Value::Kind::frame)) return place;
    // DWARF moves a variable to its slot only after the store.
    if (move.kind == isa::Effect::Kind::store && where.item + 1 < listing_.items.size()) {
      auto offset = address.offset;
      const Variable* variable = resolver_.stack_variable(offset, where);
      if (variable == nullptr || variable->location.is_listed) {
        place = resolver_.place_of(address, size, {where.item + 1, where.state});
      }
    }
    // A spill, or an argument, has the type of its value.
    const DataType* declared = moved_in_frame(move, address, where).declared;
    if (place.type != nullptr || declared == nullptr || size != move.size) return place;
    const Member* member = program_.members.find(*declared, 0, 0);
    return member != nullptr ? Place{declared, member, {}, DataAccess::Storage::stack} : place;
  }

  Untyped reason_for(Untyped reason, const isa::Effect& move, Where where) {
    const Value address = interpreter_.evaluate(move.sum, where.state);
    if (reason == Untyped::unnamed_global && address.is(Value::Kind::number) && move.kind == isa::Effect::Kind::load) {
      const auto region = program_.image.region_of(program_.as_address(address.offset));
      const bool is_compilers = address.stride == 0 ? move.is_float : leads_to_computed_jump_[where.item];
      if (region == ProgramImage::Region::literals || (region == ProgramImage::Region::constants && is_compilers)) {
        return Untyped::literal;
      }
    }
    if (!facts_.is_described()) return Untyped::no_debug_info;
    // It is the reason why an earlier load had no type, and its result is the address here.
    return is_housekeeping(reason) ? Untyped::untracked : reason;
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
