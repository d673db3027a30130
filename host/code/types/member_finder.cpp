#include "host/code/types/member_finder.hpp"

#include <algorithm>

namespace sonde::types {
namespace {

constexpr std::size_t longest_choice = 120;

std::string joined_path(const std::string& outer, const std::string& inner) {
  return outer + (outer.empty() || inner.empty() || inner.starts_with('[') ? "" : ".") + inner;
}

Member whole_of(const DataType& type, Member::Fit fit) { return {"", type.name, 0, type.size, fit}; }

// One name for members that the access does not tell apart. It is empty if it would be too long to read.
Member one_of(const std::vector<Member>& choices, const std::string& type_name) {
  if (choices.size() == 1) return choices.front();
  Member all = choices.front();
  std::uint64_t end = 0;
  all.path.clear();
  for (const Member& choice : choices) {
    all.path += (all.path.empty() ? "{" : "|") + choice.path;
    all.offset = std::min(all.offset, choice.offset);
    end = std::max(end, choice.offset + choice.size);
    all.in_array = all.in_array || choice.in_array;
    if (choice.type_name != all.type_name) all.type_name = type_name;
    const bool agrees = all.content != nullptr && choice.content != nullptr &&
                        (all.content->fingerprint == choice.content->fingerprint ||
                         (all.content->kind == DataType::Kind::integer && choice.content->kind == all.content->kind));
    if (!agrees) all.content = nullptr;
  }
  all.path = all.path.size() < longest_choice ? all.path + '}' : "";
  all.size = end - all.offset;
  all.fit = std::min(all.fit, Member::Fit::several);
  return all;
}

}  // namespace

const DataType& element_of(const DataType& type) {
  const DataType* element = &type;
  while (element->kind == DataType::Kind::array) element = element->element;
  return *element;
}

std::optional<std::uint64_t> open_end_of(const DataType& type) {
  std::uint64_t start = 0;
  const DataType* last = &type;
  for (; last->kind == DataType::Kind::structure && !last->members.empty(); last = last->members.back().type) {
    start += last->members.back().offset;
  }
  const bool is_open = last->kind == DataType::Kind::array && last->size <= last->element->size;
  return is_open ? std::optional{start} : std::nullopt;
}

const Member* MemberFinder::find(const DataType& type, std::uint64_t offset, std::uint64_t size) {
  const Key key{&type, offset, size};
  auto known = found_.find(key);
  if (known == found_.end()) known = found_.emplace(key, search(type, offset, size)).first;
  return known->second ? &*known->second : nullptr;
}

std::optional<Member> MemberFinder::search(const DataType& type, std::uint64_t offset, std::uint64_t size) {
  switch (type.kind) {
    case DataType::Kind::opaque:
      return std::nullopt;
    case DataType::Kind::array:
      return in_array(type, offset, size);
    case DataType::Kind::structure:
      return in_struct(type, offset, size);
    case DataType::Kind::union_:
      return in_union(type, offset, size);
    default:
      return in_scalar(type, offset, size);
  }
}

std::optional<Member> MemberFinder::in_scalar(const DataType& type, std::uint64_t offset, std::uint64_t size) const {
  if (offset >= type.size || size > type.size - offset) return std::nullopt;
  // A number that is wider than a register is moved in words.
  const bool is_whole = size == type.size || size == 0;
  Member member = whole_of(type, is_whole || size == word_bytes_ ? Member::Fit::exact : Member::Fit::part);
  if (is_whole || type.kind == DataType::Kind::integer) member.content = &type;
  return member;
}

std::optional<Member> MemberFinder::in_array(const DataType& type, std::uint64_t offset, std::uint64_t size) {
  const DataType& element = *type.element;
  if (!open_end_of(type) && (offset >= type.size || size > type.size - offset)) return std::nullopt;
  const auto within = offset % element.size;
  const bool covers_several = within + size > element.size;
  const Member* inner = covers_several ? nullptr : find(element, within, size);
  if (inner == nullptr && !covers_several) return std::nullopt;
  Member member = inner != nullptr ? *inner : whole_of(element, Member::Fit::span);
  member.path = joined_path("[]", member.path);
  member.in_array = true;
  return member;
}

std::optional<Member> MemberFinder::in_member(const DataMember& member, std::uint64_t offset, std::uint64_t size) {
  if (member.bit_size != 0) {
    if (offset >= member.offset + member.size || offset + std::max<std::uint64_t>(size, 1) <= member.offset) return {};
    return Member{member.name, member.type->name, member.offset, member.size, Member::Fit::exact, false, member.type};
  }
  const Member* inner = offset >= member.offset ? find(*member.type, offset - member.offset, size) : nullptr;
  if (inner == nullptr) return std::nullopt;
  Member found = *inner;
  found.path = joined_path(member.name, found.path);
  found.offset += member.offset;
  return found;
}

std::optional<Member> MemberFinder::in_struct(const DataType& type, std::uint64_t offset, std::uint64_t size) {
  const auto end = offset + std::max<std::uint64_t>(size, 1);
  if (const auto open_end = open_end_of(type); open_end && offset >= *open_end) {
    return in_member(type.members.back(), offset, size);
  }
  if (end > type.size) return std::nullopt;
  std::vector<const DataMember*> touched;
  for (const DataMember& member : type.members) {
    if (member.offset >= end) break;
    if (member.size != 0 && member.offset + member.size > offset) touched.push_back(&member);
  }
  if (touched.empty()) return std::nullopt;
  // To reach a bit-field, the compiler may load its neighbours too.
  const bool has_bit_field =
      std::ranges::any_of(touched, [](const DataMember* member) { return member->bit_size != 0; });
  if (has_bit_field && size <= word_bytes_) {
    std::vector<Member> choices;
    for (const DataMember* member : touched) {
      if (member->bit_size == 0 && (member->offset < offset || member->offset + member->size > end)) continue;
      const DataType* content = member->type->kind == DataType::Kind::integer ? member->type : nullptr;
      choices.push_back(
          {member->name, member->type->name, member->offset, member->size, Member::Fit::exact, false, content});
    }
    return one_of(choices, type.name);
  }
  // A member may lie in the padding of a base class, so the last is asked first.
  const bool starts_before = touched.back()->offset <= offset;
  if (auto found = starts_before ? in_member(*touched.back(), offset, size) : std::nullopt) return found;

  if (offset == 0 && size == type.size) return whole_of(type, Member::Fit::span);
  const auto edge = [&](const DataMember& member, std::uint64_t at) {
    return in_member(member, at, 0).value_or(Member{member.name, member.type->name, member.offset, member.size});
  };
  Member span = edge(*touched.front(), std::max(offset, touched.front()->offset));
  const Member last = edge(*touched.back(), std::min(end, touched.back()->offset + touched.back()->size) - 1);
  // No copy starts in the middle of a number.
  if (span.offset < offset && !span.in_array && !has_bit_field) return std::nullopt;
  if (last.path != span.path) {
    span.path = '{' + span.path + ".." + last.path + '}';
    span.type_name = type.name;
    span.size = std::max(last.offset + last.size, span.offset) - span.offset;
    if (span.path.size() > 2 * longest_choice) span.path.clear();
  }
  span.fit = Member::Fit::span;
  span.content = nullptr;
  return span;
}

std::optional<Member> MemberFinder::in_union(const DataType& type, std::uint64_t offset, std::uint64_t size) {
  std::vector<Member> choices;
  const auto rank = [](const Member& member) { return std::min(member.fit, Member::Fit::several); };
  for (const DataMember& member : type.members) {
    auto found = in_member(member, offset, size);
    if (!found || (!choices.empty() && rank(*found) < rank(choices.front()))) continue;
    if (!choices.empty() && rank(*found) > rank(choices.front())) choices.clear();
    choices.push_back(std::move(*found));
  }
  if (choices.empty())
    return offset == 0 && size == type.size ? std::optional{whole_of(type, Member::Fit::span)} : std::nullopt;
  Member member = one_of(choices, type.name);
  // It may as well be a copy of the union.
  if (choices.size() > 1 && size == type.size) member.path.clear();
  return member;
}

bool MemberFinder::holds(const DataType& outer, std::uint64_t offset, const DataType& inner) {
  if (offset == 0 && outer.fingerprint == inner.fingerprint) return true;
  if (offset >= outer.size && !open_end_of(outer)) return false;
  if (outer.kind == DataType::Kind::array) return holds(*outer.element, offset % outer.element->size, inner);
  const Key key{&outer, offset, inner.fingerprint};
  if (const auto known = held_.find(key); known != held_.end()) return known->second;
  return held_[key] = std::ranges::any_of(outer.members, [&](const DataMember& member) {
           const bool reaches = offset - member.offset < member.size || &member == &outer.members.back();
           return offset >= member.offset && reaches && holds(*member.type, offset - member.offset, inner);
         });
}

}  // namespace sonde::types
