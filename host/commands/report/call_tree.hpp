#pragma once

#include "host/commands/report/profile.hpp"

namespace sonde {

enum class TreeDirection : bool { callees, callers };

struct TreeOptions {
  TreeDirection direction = TreeDirection::callees;
  // The roots: for callees its outermost frame in each stack, and for callers its innermost, so that recursion counts
  // once. Without it, callees start from the threads' names and callers from the innermost frames.
  std::optional<std::string> symbol;
  std::uint64_t least_amount = 0;  // Smaller branches are left out.
};

struct TreeNode {
  std::uint32_t depth = 0;
  std::optional<std::uint32_t> function;  // Nothing for a thread's name.
  std::uint32_t threads = 0;              // For a thread's name, one of the groups that have it.
  bool inlined = false;                   // In all of these stacks.
  Weight total;
  Weight self;  // For callees, the stacks that end here; for callers, those that end in the root.
};

// Each node is followed by its children, largest first. Only what is shown is built.
std::vector<TreeNode> call_tree(const Profile& profile, const CounterProfile& counter, const TreeOptions& options);

}  // namespace sonde
