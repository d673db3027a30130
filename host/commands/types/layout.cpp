#include "host/commands/types/type_profile.hpp"

namespace sonde {
namespace {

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
