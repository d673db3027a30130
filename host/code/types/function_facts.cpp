#include "host/code/types/function_facts.hpp"

#include <dwarf.h>

namespace sonde::types {
namespace {

using Operations = std::span<const Dwarf_Op>;

std::optional<Location> register_location(const Dwarf_Op& operation) {
  if (operation.atom >= DW_OP_reg0 && operation.atom <= DW_OP_reg31) {
    return Location{.number = static_cast<isa::Register>(operation.atom - DW_OP_reg0)};
  }
  if (operation.atom < DW_OP_breg0 || operation.atom > DW_OP_breg31) return std::nullopt;
  return Location{Location::Kind::in_memory, static_cast<isa::Register>(operation.atom - DW_OP_breg0),
                  static_cast<std::int64_t>(operation.number)};
}

// GCC measures from the CFA, and Clang from a register.
std::optional<Location> from_frame_base(Dwarf_Die& function, std::uint64_t offset) {
  Dwarf_Attribute attribute{};
  Dwarf_Op* base = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(&function, DW_AT_frame_base, &attribute), &base, &count) != 0 || count != 1)
    return {};
  auto location = base->atom == DW_OP_call_frame_cfa ? Location{} : register_location(*base);
  if (!location) return std::nullopt;
  location->kind = Location::Kind::in_memory;
  location->offset = static_cast<std::int64_t>(static_cast<std::uint64_t>(location->offset) + offset);
  return location;
}

std::optional<Location> simple_location(Operations operations, Dwarf_Die& function) {
  if (operations.empty()) return std::nullopt;
  if (operations.size() == 1 && operations[0].atom == DW_OP_fbreg)
    return from_frame_base(function, operations[0].number);
  auto location = register_location(operations[0]);
  if (operations.size() == 1 || !location) return location;
  if (operations.size() != 2 || operations[1].atom != DW_OP_stack_value) return std::nullopt;
  location->kind = location->offset == 0 ? Location::Kind::in_register : Location::Kind::register_plus;
  return location;
}

std::vector<Location> pieces_of(Operations operations, Dwarf_Die& function) {
  std::vector<Location> pieces;
  std::uint64_t piece_offset = 0;
  std::size_t first = 0;
  for (std::size_t at = 0; at <= operations.size(); ++at) {
    if (at < operations.size() && operations[at].atom == DW_OP_bit_piece) break;
    if (at < operations.size() && operations[at].atom != DW_OP_piece) continue;
    const std::uint64_t size = at < operations.size() ? operations[at].number : 0;
    if (auto piece = simple_location(operations.subspan(first, at - first), function)) {
      piece->piece_offset = piece_offset;
      piece->piece_size = size;
      if (piece_offset <= UINT32_MAX && size <= UINT32_MAX) pieces.push_back(*piece);
    }
    piece_offset += size;
    first = at + 1;
  }
  return pieces;
}

}  // namespace

std::vector<Location> locations_of(Dwarf_Die& variable, Dwarf_Die& function) {
  std::vector<Location> all;
  Dwarf_Attribute attribute{};
  if (dwarf_attr(&variable, DW_AT_location, &attribute) == nullptr) return all;
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  for (std::ptrdiff_t at = 0;
       (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &operations, &count)) > 0;) {
    for (Location piece : pieces_of({operations, count}, function)) {
      piece.is_listed = end != static_cast<Dwarf_Addr>(-1);
      piece.start = start;
      piece.end = end;
      all.push_back(piece);
    }
  }
  return all;
}

FunctionFacts::FunctionFacts(Program& program, const isa::Listing& listing)
    : program_{program}, items_{listing.items}, is_entered_(items_.size() + 1), facts_(items_.size()) {
  auto function = items_.empty() ? std::nullopt : program.index.function_at(items_.front().address);
  if (!function) return;
  for (std::size_t item = 0; item < items_.size(); ++item) {
    const isa::Instruction& instruction = items_[item].instruction;
    const bool runs_on =
        instruction.flow == isa::Flow::next || instruction.flow == isa::Flow::call || instruction.may_skip;
    if (!runs_on || instruction.is_padding) is_entered_[item + 1] = true;
    if (instruction.flow != isa::Flow::jump) continue;
    for (const auto target : instruction.targets) {
      if (target >= items_.front().address) is_entered_[item_from(target)] = true;
    }
  }
  for (std::size_t item = 0; item <= items_.size(); ++item) {
    const bool is_edge = item == 0 || item == items_.size() || is_entered_[item];
    if (is_edge || items_[item - 1].instruction.flow == isa::Flow::jump) block_starts_.push_back(item);
  }
  read_function(*function);
  order_facts();
  // With -g1, functions have their lines and nothing else.
  is_described_ = !variables_.empty() || dwarf_hasattr_integrate(&*function, DW_AT_prototyped) != 0 ||
                  dwarf_hasattr_integrate(&*function, DW_AT_type) != 0 || !callees_.empty();
}

std::size_t FunctionFacts::item_from(std::uint64_t address) const {
  return static_cast<std::size_t>(std::ranges::lower_bound(items_, address, {}, &isa::Item::address) - items_.begin());
}

FunctionFacts::Stretch FunctionFacts::whole_blocks(Stretch stretch) const {
  if (stretch.first >= stretch.second) return stretch;
  return {*std::prev(std::ranges::upper_bound(block_starts_, stretch.first)),
          *std::ranges::lower_bound(block_starts_, stretch.second)};
}

FunctionFacts::Scope FunctionFacts::scope_of(Dwarf_Die& die) const {
  Scope scope;
  for_each_range(die,
                 [&](std::uint64_t start, std::uint64_t end) { scope.emplace_back(item_from(start), item_from(end)); });
  std::ranges::sort(scope);
  return scope;
}

void FunctionFacts::read_function(Dwarf_Die& function) {
  std::vector<Scope> scopes{scope_of(function)};
  walk_below(function, [&](Dwarf_Die& die, std::size_t depth) {
    scopes.resize(depth + 1);
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
      add_variable(die, function, scopes.back(), depth == 0);
    if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) add_call_site(die);
    if (tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine && tag != DW_TAG_GNU_formal_parameter_pack) {
      return false;
    }
    scopes.push_back(tag == DW_TAG_GNU_formal_parameter_pack ? scopes.back() : scope_of(die));
    return true;
  });
}

void FunctionFacts::add_variable(Dwarf_Die& die, Dwarf_Die& function, const Scope& scope, bool is_outermost) {
  for (const Location& location : locations_of(die, function)) {
    if (++fact_count_ > most_facts) return;
    variables_.push_back({location, &program_.types.type_of(die), text_attribute(die, DW_AT_name),
                          dwarf_tag(&die) == DW_TAG_formal_parameter});
    const bool is_resident = !location.is_listed && location.kind == Location::Kind::in_memory;
    if (is_resident && is_outermost) {
      throughout_.push_back({static_cast<std::uint32_t>(variables_.size() - 1), true});
      continue;
    }
    if (!location.is_listed) {
      // The compiler moves loads and stores out of their scope, but seldom out of their basic block.
      std::size_t done = 0;
      for (const Stretch& own : scope) {
        const Stretch stretch = is_resident ? whole_blocks(own) : own;
        add_facts({std::max(stretch.first, done), stretch.second}, scope);
        done = std::max(done, stretch.second);
      }
      continue;
    }
    Stretch stretch{item_from(location.start), item_from(location.end)};
    // An empty range holds between two instructions, and so before the second unless a branch leads there too.
    const bool is_between = location.start == location.end && stretch.first < items_.size() &&
                            items_[stretch.first].address == location.start && !is_entered_[stretch.first];
    if (is_between) ++stretch.second;
    add_facts(stretch, scope);
  }
}

// For the variable that was added last.
void FunctionFacts::add_facts(Stretch stretch, const Scope& scope) {
  auto around = std::ranges::upper_bound(scope, stretch.first, {}, &Stretch::second);
  for (std::size_t item = stretch.first; item < stretch.second && ++fact_count_ <= most_facts; ++item) {
    while (around != scope.end() && around->second <= item) ++around;
    facts_[item].push_back(
        {static_cast<std::uint32_t>(variables_.size() - 1), around != scope.end() && around->first <= item});
  }
}

void FunctionFacts::order_facts() {
  std::vector<std::uint64_t> struct_sizes;
  for (const Variable& variable : variables_) {
    const DataType& pointee = program_.types.pointee_of(*variable.type);
    struct_sizes.push_back(pointee.has_members() ? pointee.size : 0);
  }
  for (auto& facts : facts_) {
    std::ranges::stable_sort(facts, {}, [&](Fact fact) {
      return std::pair{fact.is_in_scope, struct_sizes[fact.variable]};
    });
  }
}

void FunctionFacts::add_call_site(Dwarf_Die& die) {
  const bool is_standard = dwarf_tag(&die) == DW_TAG_call_site;
  const auto callee = die_attribute(die, is_standard ? DW_AT_call_origin : DW_AT_abstract_origin);
  Dwarf_Attribute attribute{};
  Dwarf_Addr after = 0;
  if (callee &&
      dwarf_formaddr(dwarf_attr(&die, is_standard ? DW_AT_call_return_pc : DW_AT_low_pc, &attribute), &after) == 0) {
    callees_.emplace(after, *callee);
  }
}

FunctionFacts::Call FunctionFacts::call_of(Dwarf_Die& callee) const {
  if (dwarf_tag(&callee) != DW_TAG_subprogram) return {};
  return {&program_.types.type_of(callee), dwarf_hasattr_integrate(&callee, DW_AT_noreturn) == 0};
}

FunctionFacts::Call FunctionFacts::call_at(std::size_t item) const {
  const isa::Item& call = items_[item];
  // The return address is 4 bytes further where 64-bit PowerPC restores its TOC pointer.
  const auto after = call.address + call.bytes.size();
  const bool is_padded = item + 1 < items_.size() && items_[item + 1].instruction.flow == isa::Flow::next;
  auto site = callees_.find(after);
  if (site == callees_.end() && is_padded) site = callees_.find(after + items_[item + 1].bytes.size());
  std::optional<Dwarf_Die> callee;
  if (site != callees_.end()) {
    callee = site->second;
  } else if (!call.instruction.targets.empty()) {
    callee = program_.index.function_at(call.instruction.targets.front());
  }
  return callee ? call_of(*callee) : Call{};
}

}  // namespace sonde::types
