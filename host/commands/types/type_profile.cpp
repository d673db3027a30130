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
    TypeUse use{type, weight, {}, {}};
    for (const auto& member : members) use.members.push_back(member.second);
    for (const auto& [variable, samples] : variables) use.variables.push_back({variable, samples});
    sort_by_weight(use.members);
    sort_by_weight(use.variables);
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

}  // namespace sonde
