#include "host/commands/report/overview.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "host/commands/report/idle.hpp"

namespace sonde {
namespace {

bool is_in_c_library(const Function& function) {
  if (!function.file) return false;
  const auto name = std::string_view{*function.file}.substr(function.file->rfind('/') + 1);
  return name.starts_with("libc.so") || name.starts_with("libc-") || name.starts_with("libpthread") ||
         name.starts_with("ld-musl");
}

// Every system call of an architecture passes through these, on its way to the function that names it.
bool only_enters_kernel(const Function& function) {
  static constexpr auto starts = std::to_array<std::string_view>(
      {"ret_fast_syscall", "__sys_trace_return", "el0t_", "el0_svc", "do_el0_svc", "invoke_syscall", "entry_SYSCALL_",
       "do_syscall_", "x64_sys_call", "system_call", "__do_syscall", "ret_from_syscall"});
  const auto starts_label = [&](std::string_view start) { return function.label.starts_with(start); };
  return function.kind == Function::Kind::kernel && std::ranges::any_of(starts, starts_label);
}

// What starts a program or a thread is the same in every stack, and so is left out.
std::size_t start_of_path(const Profile& profile, const ThreadStack& stack) {
  const std::vector<NamedFrame>& path = profile.paths[stack.path];
  const bool is_idle_task = profile.threads[stack.threads].pid == 0;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const Function& function = profile.functions[path[i].function];
    const std::string_view name = function.label;
    if (is_idle_task ? handles_interrupts(function) : name == "main" || name == "main.main") return i;
    if (name == "kthread" || name == "start_thread") return std::min(i + 1, path.size() - 1);
  }
  const auto is_own = [&](const NamedFrame& frame) { return !is_in_c_library(profile.functions[frame.function]); };
  const auto own = std::ranges::find_if(path, is_own);
  const bool is_in_program = own != path.end() && profile.functions[own->function].kind == Function::Kind::user;
  return is_in_program ? static_cast<std::size_t>(own - path.begin()) : 0;
}

}  // namespace

Overview::Overview(const Profile& profile, const CounterProfile& counter, bool by_thread, std::uint64_t least_amount)
    : profile_{profile},
      counter_{counter},
      by_thread_{by_thread},
      least_amount_{std::max<std::uint64_t>(least_amount, 1)} {
  add_owners();
  add_symbols();
  add_path_nodes();
}

void Overview::add_owners() {
  struct Sums {
    Weight weight;
    std::set<std::optional<std::int32_t>> pids;
    std::map<std::string, Weight> threads;
    std::vector<std::uint32_t> groups;
  };
  std::map<std::uint32_t, Weight> groups;
  for (const auto& [stack, weight] : counter_.stacks) groups[stack.threads] += weight;
  std::map<std::pair<std::string_view, std::optional<std::int32_t>>, Sums> sums;
  for (const auto& [group, weight] : groups) {
    const auto pid = profile_.threads[group].pid;
    Sums& sum = by_thread_ ? sums[{profile_.comm_of(group), pid}] : sums[{profile_.process_of(group), std::nullopt}];
    sum.weight += weight;
    sum.pids.insert(pid);
    sum.threads[std::string{profile_.comm_of(group)}] += weight;
    sum.groups.push_back(group);
  }
  std::vector<Weighed<const decltype(sums)::value_type*>> ranked;
  ranked.reserve(sums.size());
  for (const auto& entry : sums) ranked.push_back({&entry, entry.second.weight});
  sort_by_weight(ranked);
  owner_of_.resize(profile_.threads.size());
  for (const auto& [entry, weight] : ranked) {
    const Sums& sum = entry->second;
    for (const auto group : sum.groups) owner_of_[group] = static_cast<std::uint32_t>(owners_.size());
    owners_.push_back(
        {std::string{entry->first.first}, weight, {sum.pids.begin(), sum.pids.end()}, largest_first(sum.threads)});
  }
}

// Just past the innermost frame that counts. What called the scheduler tells waits apart, as in /proc/PID/wchan.
std::size_t Overview::end_of(const std::vector<NamedFrame>& path) const {
  return counter_.timed ? frames_outside_scheduler(profile_.functions, path) : path.size();
}

void Overview::add_symbols() {
  struct Sums {
    Weight weight;
    Weight total;
    std::map<std::uint32_t, Weight> owners;
    std::map<std::uint32_t, Weight> inlined;
    const void* last_seen_in = nullptr;  // Recursion counts once.
  };
  // By function, and by owner if those are kept apart.
  std::vector<std::map<std::uint32_t, Sums>> sums(profile_.functions.size());
  const auto part_of = [&](const ThreadStack& stack) { return by_thread_ ? owner_of_[stack.threads] : 0; };
  for (const auto& [stack, weight] : counter_.stacks) {
    const std::vector<NamedFrame>& path = profile_.paths[stack.path];
    const std::size_t innermost = end_of(path) - 1;
    std::size_t symbol = innermost;
    while (symbol > 0 && path[symbol].inlined) --symbol;
    Sums& sum = sums[path[symbol].function][part_of(stack)];
    sum.weight += weight;
    sum.owners[owner_of_[stack.threads]] += weight;
    if (symbol != innermost) sum.inlined[path[innermost].function] += weight;
  }
  for (const auto& stack : counter_.stacks) {
    for (const NamedFrame& frame : profile_.paths[stack.what.path]) {
      auto& parts = sums[frame.function];
      const auto part = parts.find(part_of(stack.what));
      if (part != parts.end() && std::exchange(part->second.last_seen_in, &stack) != &stack) {
        part->second.total += stack.weight;
      }
    }
  }
  for (std::uint32_t function = 0; function < sums.size(); ++function) {
    for (const auto& [part, sum] : sums[function]) {
      symbols_.push_back({function, sum.weight, sum.total, largest_first(sum.owners), largest_first(sum.inlined)});
    }
  }
  std::ranges::stable_sort(symbols_, [&](const SymbolRow& a, const SymbolRow& b) {
    return std::tie(b.weight, profile_.functions[a.function]) < std::tie(a.weight, profile_.functions[b.function]);
  });
}

// A tree of the symbols that were called, from each owner down. Only branches that are large enough are followed.
void Overview::add_path_nodes() {
  struct Walk {
    const Weighed<ThreadStack>* stack = nullptr;
    std::size_t next = 0;
    std::size_t end = 0;
  };
  std::vector<std::vector<Walk>> walks(owners_.size());  // By node.
  std::vector<bool> enters_kernel;
  enters_kernel.reserve(profile_.functions.size());
  for (const Function& function : profile_.functions) enters_kernel.push_back(only_enters_kernel(function));
  for (const auto& stack : counter_.stacks) {
    walks[owner_of_[stack.what.threads]].push_back(
        {&stack, start_of_path(profile_, stack.what), end_of(profile_.paths[stack.what.path])});
  }
  for (std::uint32_t owner = 0; owner < owners_.size(); ++owner)
    nodes_.push_back({{}, owner, 0, owners_[owner].weight});

  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    std::map<std::uint32_t, Weighed<std::vector<Walk>>> branches;
    for (Walk walk : std::exchange(walks[node], {})) {
      const std::vector<NamedFrame>& path = profile_.paths[walk.stack->what.path];
      const auto is_passed_over = [&](const NamedFrame& frame) {
        return frame.inlined || enters_kernel[frame.function] ||
               (nodes_[node].parent && frame.function == nodes_[node].function);
      };
      while (walk.next < walk.end && is_passed_over(path[walk.next])) ++walk.next;
      if (walk.next >= walk.end) continue;
      auto& branch = branches[path[walk.next++].function];
      branch.what.push_back(walk);
      branch.weight += walk.stack->weight;
    }
    for (auto& [function, branch] : branches) {
      if (branch.weight.amount < least_amount_) continue;
      nodes_.push_back({node, nodes_[node].owner, function, branch.weight});
      walks.push_back(std::move(branch.what));
    }
  }
}

// From the leaves up, a node is listed if enough of its samples are in no listed node below it.
std::vector<PathRow> Overview::paths_from(std::uint64_t least_amount) const {
  std::vector<PathRow> rows;
  std::vector<Weight> listed(nodes_.size());
  for (std::size_t i = nodes_.size(); i-- > owners_.size();) {
    const PathNode& node = nodes_[i];
    const Weight rest{node.weight.amount - std::min(node.weight.amount, listed[i].amount),
                      node.weight.samples - listed[i].samples};
    if (rest.amount >= least_amount && profile_.functions[node.function].kind != Function::Kind::cut) {
      PathRow& row = rows.emplace_back(PathRow{node.owner, {}, rest, listed[i].samples > 0});
      for (const PathNode* at = &node; at->parent; at = &nodes_[*at->parent]) row.functions.push_back(at->function);
      listed[i] = node.weight;
    }
    listed[*node.parent] += listed[i];
  }
  return rows;
}

std::vector<PathRow> Overview::paths(std::size_t most) const {
  auto least = least_amount_;
  // Beside a path that has most of the samples, the interrupts that fell into it are noise.
  for (const PathRow& row : paths_from(least_amount_)) least = std::max(least, row.weight.amount / 20);
  auto rows = paths_from(least);
  while (rows.size() > most && least < UINT64_MAX / 2) {
    least += least / 8 + 1;
    auto fewer = paths_from(least);
    // Many of one size would all go at once.
    if (fewer.size() < (most + 1) / 2) break;
    rows = std::move(fewer);
  }
  std::ranges::sort(rows, [&](const PathRow& a, const PathRow& b) {
    if (a.weight != b.weight || a.owner != b.owner) return std::tie(b.weight, a.owner) < std::tie(a.weight, b.owner);
    const auto function_at = [&](std::uint32_t function) -> const Function& { return profile_.functions[function]; };
    return std::ranges::lexicographical_compare(a.functions, b.functions, {}, function_at, function_at);
  });
  rows.resize(std::min(rows.size(), most));
  return rows;
}

}  // namespace sonde
