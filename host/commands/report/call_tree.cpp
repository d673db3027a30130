#include "host/commands/report/call_tree.hpp"

#include <algorithm>

namespace sonde {
namespace {

// A stack on its way through the tree. Level 0 is the thread's name, and level N is frame N - 1.
struct TreeWalk {
  const Weighed<ThreadStack>* stack = nullptr;
  std::size_t level = 0;
  bool starts_innermost = false;
};

struct Branch {
  TreeNode node;
  std::vector<TreeWalk> onward;
};

class TreeBuilder {
 public:
  TreeBuilder(const Profile& profile, const TreeOptions& options)
      : profile_{profile}, options_{options}, to_callees_{options.direction == TreeDirection::callees} {
    if (options.symbol) is_root_ = are_called(profile.functions, *options.symbol);
  }

  std::vector<TreeNode> build(const CounterProfile& counter) {
    std::vector<TreeWalk> walks;
    for (const auto& stack : counter.stacks) {
      const std::vector<NamedFrame>& path = profile_.paths[stack.what.path];
      if (const auto level = root_level(path)) walks.push_back({&stack, *level, *level == path.size()});
    }
    std::vector<TreeNode> nodes;
    split(walks, 0);
    while (!pending_.empty()) {
      const Branch branch = std::move(pending_.back());
      pending_.pop_back();
      nodes.push_back(branch.node);
      split(branch.onward, branch.node.depth + 1);
    }
    return nodes;
  }

 private:
  std::optional<std::size_t> root_level(const std::vector<NamedFrame>& path) const {
    if (!options_.symbol) return to_callees_ ? 0 : path.size();
    for (std::size_t i = 0; i < path.size(); ++i) {
      const std::size_t at = to_callees_ ? i : path.size() - 1 - i;
      if (is_root_[path[at].function]) return at + 1;
    }
    return std::nullopt;
  }

  // Groups the walks by where they stand, and queues the groups that are large enough.
  void split(const std::vector<TreeWalk>& walks, std::uint32_t depth) {
    std::map<std::pair<std::optional<std::uint32_t>, std::string_view>, Branch> branches;
    for (const TreeWalk& walk : walks) {
      const auto& [stack, weight] = *walk.stack;
      const std::vector<NamedFrame>& path = profile_.paths[stack.path];
      const NamedFrame* frame = walk.level > 0 ? &path[walk.level - 1] : nullptr;
      const auto function = frame != nullptr ? std::optional{frame->function} : std::nullopt;
      Branch& branch = branches[{function, function ? std::string_view{} : profile_.comm_of(stack.threads)}];
      TreeNode& node = branch.node;
      if (node.total.samples == 0) node = {depth, function, stack.threads, true, {}, {}};
      node.inlined = node.inlined && frame != nullptr && frame->inlined;
      node.total += weight;
      if (to_callees_ ? walk.level == path.size() : walk.starts_innermost) node.self += weight;
      if (walk.level != (to_callees_ ? path.size() : 0)) {
        branch.onward.push_back({walk.stack, to_callees_ ? walk.level + 1 : walk.level - 1, walk.starts_innermost});
      }
    }
    const auto first = static_cast<std::ptrdiff_t>(pending_.size());
    for (auto& [key, branch] : branches) {
      if (branch.node.total.amount >= options_.least_amount) pending_.push_back(std::move(branch));
    }
    std::stable_sort(pending_.begin() + first, pending_.end(),
                     [](const Branch& a, const Branch& b) { return a.node.total > b.node.total; });
    std::reverse(pending_.begin() + first, pending_.end());
  }

  const Profile& profile_;
  const TreeOptions& options_;
  bool to_callees_;
  std::vector<bool> is_root_;    // By function, if there is a symbol.
  std::vector<Branch> pending_;  // The next is at the back. A stack can be too deep for recursion.
};

}  // namespace

std::vector<TreeNode> call_tree(const Profile& profile, const CounterProfile& counter, const TreeOptions& options) {
  return TreeBuilder{profile, options}.build(counter);
}

}  // namespace sonde
