#include "host/commands/types/type_profile.hpp"

namespace sonde {
namespace {

struct TypeTally {
  const DataType* type = nullptr;
  Weight weight;
  std::map<std::tuple<std::uint64_t, std::uint64_t, std::string>, MemberUse> members;
  std::map<VariableUse, Weight> variables;

  void add(const DataAccess& access, const Weight& samples, const std::string& function) {
    type = access.type;
    weight += samples;
    const MemberUse unused{access.member, access.member_type, access.offset, access.size};
    MemberUse& member = members.try_emplace({access.offset, access.size, access.member}, unused).first->second;
    member.weight += samples;
    if (access.loads) member.loads += samples.samples;
    if (access.stores) member.stores += samples.samples;
    if (access.storage == DataAccess::Storage::pointer) return;
    const bool is_local = access.storage == DataAccess::Storage::stack;
    variables[{access.storage, access.variable, is_local ? function : ""}] += samples;
  }

  TypeUse use() const {
    TypeUse use{type, weight, {}, largest_first(variables)};
    for (const auto& member : members) use.members.push_back(member.second);
    sort_by_weight(use.members);
    return use;
  }
};

void add_to_totals(AccessTotals& totals, const isa::Item& item, const std::optional<DataAccess>& access,
                   const Weight& weight) {
  if (item.kind != isa::Item::Kind::instruction) {
    totals.undecoded += weight;
  } else if (!access) {
    totals.not_memory += weight;
  } else if (!access->reason) {
    totals.typed += weight;
  } else {
    (is_housekeeping(*access->reason) ? totals.housekeeping : totals.unknown) += weight;
    totals.reasons[*access->reason] += weight;
  }
}

void sort_by_offset(std::vector<LayoutRow>& rows) {
  std::ranges::stable_sort(rows, {}, [](const LayoutRow& row) { return row.member.offset; });
}

// Lists a type's members under the paths that accesses give them.
class MemberLister {
 public:
  TypeLayout layout;

  void add_members(const DataType& type, const std::string& path, std::uint64_t offset, std::size_t depth) {
    for (const DataMember& member : type.members) {
      layout.is_cut = layout.is_cut || ++visited_ > TypeLayout::most_members || depth > TypeLayout::deepest_nesting;
      if (layout.is_cut) return;
      if (member.type == nullptr) continue;
      std::string name = path + (path.empty() || member.name.empty() ? "" : ".") + member.name;
      const DataType* inner = member.type;
      for (std::size_t rank = 0; inner->element != nullptr && rank < TypeLayout::deepest_nesting; ++rank) {
        if (inner->kind != DataType::Kind::array) break;
        inner = inner->element;
        name += "[]";
      }
      const std::uint64_t start = offset + member.offset;
      if (inner != member.type || !inner->has_members()) {
        layout.rows.push_back(
            {{name, member.type->name, start, member.size}, false, member.bit_size, member.bit_offset});
      }
      add_members(*inner, name, start, depth + 1);
    }
  }

 private:
  std::size_t visited_ = 0;
};

void add_holes(std::vector<LayoutRow>& rows, std::uint64_t size) {
  std::vector<LayoutRow> holes;
  std::uint64_t end = 0;
  const auto reach = [&](std::uint64_t offset) {
    if (offset > end) holes.push_back({{"", "", end, offset - end}, true});
  };
  for (const LayoutRow& row : rows) {
    reach(row.member.offset);
    end = std::max(end, row.member.offset + row.member.size);
  }
  reach(size);
  rows.insert(rows.end(), holes.begin(), holes.end());
}

}  // namespace

TypeProfile profile_types(SampledCode& code, const std::function<void(std::size_t, std::size_t)>& progress) {
  TypeProfile profile;
  profile.why_unexamined = code.unplaced;
  std::map<std::pair<std::string, std::uint64_t>, TypeTally> tallies;  // By name and fingerprint.
  std::size_t done = 0;
  for (const SampledFunction& sampled : code.functions) {
    progress(done++, code.functions.size());
    if (const auto obstacle = code.reader().obstacle(*sampled.file)) {
      profile.why_unexamined.add(sampled.about_file, obstacle, sampled.weight);
      continue;
    }
    if (!has_dwarf(*sampled.file)) profile.doubts.add(sampled.about_file, UnknownReason::no_dwarf, sampled.weight);
    if (sampled.file->unverified) profile.doubts.add(sampled.about_file, std::nullopt, sampled.weight);

    const ReadFunction read = code.reader().read(*sampled.file, *sampled.function);
    const ChargedItems charged = charge_items(sampled, read, code.options.skid);
    AccessTotals own;
    own.undecoded = charged.outside;
    profile.totals.undecoded += charged.outside;
    profile.moved += charged.moved;
    for (std::size_t i = 0; i < charged.items.size(); ++i) {
      const Weight& weight = charged.items[i];
      if (weight.samples == 0) continue;
      const auto& access = read.accesses[i];
      for (AccessTotals* totals : {&own, &profile.totals})
        add_to_totals(*totals, read.listing.items[i], access, weight);
      if (!access || access->type == nullptr) continue;
      tallies[{access->type->name, access->type->fingerprint}].add(*access, weight, sampled.function->name);
    }
    profile.functions.push_back({&sampled, std::move(own)});
  }
  for (const auto& doubt : profile.why_unexamined.list()) profile.unexamined += doubt.weight;
  for (const auto& tally : tallies) profile.types.push_back(tally.second.use());
  sort_by_weight(profile.types);
  return profile;
}

TypeLayout sampled_layout(const TypeUse& use) {
  TypeLayout layout;
  for (const MemberUse& member : use.members) layout.rows.push_back({member});
  sort_by_offset(layout.rows);
  return layout;
}

TypeLayout whole_layout(const TypeUse& use) {
  if (!use.type->has_members()) return sampled_layout(use);
  MemberLister lister;
  lister.add_members(*use.type, "", 0, 0);
  auto& rows = lister.layout.rows;
  sort_by_offset(rows);
  if (!lister.layout.is_cut) add_holes(rows, use.type->size);

  std::map<std::pair<std::string, std::uint64_t>, std::size_t> declared;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].is_hole) declared.try_emplace({rows[i].member.name, rows[i].member.offset}, i);
  }
  for (const MemberUse& member : use.members) {
    const auto found = declared.find({member.name, member.offset});
    if (found == declared.end()) {
      rows.push_back({member});
      continue;
    }
    MemberUse& row = rows[found->second].member;
    row.weight += member.weight;
    row.loads += member.loads;
    row.stores += member.stores;
  }
  sort_by_offset(rows);
  return std::move(lister.layout);
}

bool is_called(const DataType& type, std::string_view name) {
  if (!type.name.ends_with(name)) return false;
  const auto keyword = std::string_view{type.name}.substr(0, type.name.size() - name.size());
  return keyword.empty() || keyword == "struct " || keyword == "class " || keyword == "union " || keyword == "enum ";
}

}  // namespace sonde
