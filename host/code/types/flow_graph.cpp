#include "host/code/types/flow_graph.hpp"

#include <algorithm>

namespace sonde::types {
namespace {

class GraphBuilder {
 public:
  GraphBuilder(const std::vector<isa::Item>& items, const std::function<bool(std::size_t)>& returns)
      : items_{items}, block_at_(items.size(), none) {
    for (std::size_t item = 0; item < items.size(); ++item) {
      const isa::Instruction& instruction = items[item].instruction;
      const bool is_call = instruction.flow == isa::Flow::call;
      runs_on_.push_back(!is_data(item) &&
                         (instruction.flow == isa::Flow::next || instruction.may_skip || (is_call && returns(item))));
    }
    split();
    link();
  }

  std::vector<FlowGraph::Block> ordered_blocks() {
    is_seen_.resize(blocks_.size());
    if (!blocks_.empty()) visit_from(0);
    // A loop may have no known way in.
    for (const bool is_loop : {false, true}) {
      for (std::size_t block = 0; block < blocks_.size(); ++block) {
        if (is_seen_[block] || (!is_loop && !blocks_[block].entries.empty())) continue;
        blocks_[block].is_orphan = true;
        visit_from(block);
      }
    }
    std::vector<std::size_t> place(blocks_.size());
    for (std::size_t at = 0; at < order_.size(); ++at) place[order_[at]] = at;
    std::vector<FlowGraph::Block> ordered;
    for (const auto block : order_) {
      for (auto& edge : blocks_[block].entries) edge.from = place[edge.from];
      ordered.push_back(std::move(blocks_[block]));
    }
    return ordered;
  }

 private:
  static constexpr std::size_t none = SIZE_MAX;

  bool is_data(std::size_t item) const { return items_[item].kind == isa::Item::Kind::data; }

  std::vector<std::size_t> targets_of(std::size_t item) const {
    std::vector<std::size_t> targets;
    if (items_[item].instruction.flow != isa::Flow::jump) return targets;
    for (const auto address : items_[item].instruction.targets) {
      const auto found = std::ranges::lower_bound(items_, address, {}, &isa::Item::address);
      if (found != items_.end() && found->address == address)
        targets.push_back(static_cast<std::size_t>(found - items_.begin()));
    }
    std::ranges::sort(targets);
    targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
    return targets;
  }

  void split() {
    std::vector<bool> is_target(items_.size());
    for (std::size_t item = 0; item < items_.size(); ++item) {
      for (const auto target : targets_of(item)) is_target[target] = true;
    }
    bool is_open = false;
    bool is_reached = true;
    for (std::size_t item = 0; item < items_.size(); ++item) {
      const isa::Instruction& instruction = items_[item].instruction;
      if (is_data(item) || (instruction.is_padding && !is_reached && !is_target[item])) {
        is_open = is_reached = false;
        continue;
      }
      if (!is_open || is_target[item]) {
        block_at_[item] = blocks_.size();
        blocks_.push_back({.first = item, .entries = {}});
      }
      blocks_.back().end = item + 1;
      is_reached = runs_on_[item];
      is_open = is_reached && (instruction.flow == isa::Flow::next || instruction.flow == isa::Flow::call);
    }
  }

  void link() {
    exits_.resize(blocks_.size());
    for (std::size_t from = 0; from < blocks_.size(); ++from) {
      const auto add_edge = [&](std::size_t item, bool is_taken) {
        if (item >= items_.size() || block_at_[item] == none) return;
        blocks_[block_at_[item]].entries.push_back({from, is_taken});
        exits_[from].push_back(block_at_[item]);
      };
      const auto last = blocks_[from].end - 1;
      if (runs_on_[last]) add_edge(last + 1, false);
      for (const auto target : targets_of(last)) add_edge(target, true);
      const isa::Instruction& instruction = items_[last].instruction;
      blocks_[from].ends_in_computed_jump = instruction.flow == isa::Flow::jump && instruction.targets.empty();
    }
  }

  // Appends the new blocks that `root` leads to, in reverse postorder.
  void visit_from(std::size_t root) {
    const auto start = static_cast<std::ptrdiff_t>(order_.size());
    std::vector<std::size_t> path{root};
    is_seen_[root] = true;
    while (!path.empty()) {
      auto& exits = exits_[path.back()];
      if (exits.empty()) {
        order_.push_back(path.back());
        path.pop_back();
        continue;
      }
      const auto next = exits.back();
      exits.pop_back();
      if (!is_seen_[next]) path.push_back(next);
      is_seen_[next] = true;
    }
    std::reverse(order_.begin() + start, order_.end());
  }

  const std::vector<isa::Item>& items_;
  std::vector<bool> runs_on_;
  std::vector<std::size_t> block_at_;  // By first item.
  std::vector<FlowGraph::Block> blocks_;
  std::vector<std::vector<std::size_t>> exits_;
  std::vector<bool> is_seen_;
  std::vector<std::size_t> order_;
};

}  // namespace

FlowGraph::FlowGraph(const std::vector<isa::Item>& items, const std::function<bool(std::size_t)>& returns)
    : blocks{GraphBuilder{items, returns}.ordered_blocks()} {}

}  // namespace sonde::types
