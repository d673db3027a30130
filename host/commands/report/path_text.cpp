#include <algorithm>
#include <set>

#include "common/base/text.hpp"
#include "host/commands/report/text_parts.hpp"
#include "host/output/short_name.hpp"

namespace sonde {
namespace {

// The indexes of a path's frames, from those that tell the most: the innermost, then the calls from one file into
// another, then the outermost file's, which is the program, and last the insides of the libraries and the kernel.
std::vector<std::size_t> frames_by_interest(const std::vector<const Function*>& path) {
  std::vector<std::size_t> crossings;  // The callers'.
  for (std::size_t i = 1; i < path.size(); ++i) {
    const bool is_within_kernel = path[i]->kind == Function::Kind::kernel;
    if (!is_within_kernel && path[i]->kind != Function::Kind::cut && path[i]->file != path[i - 1]->file) {
      crossings.push_back(i);
    }
  }
  std::vector<std::size_t> order{0};
  if (!crossings.empty()) order.push_back(crossings.back());
  for (std::size_t i = crossings.size(); i-- > 0;) order.push_back(crossings[i] - 1);
  const std::size_t program = crossings.empty() ? 0 : crossings.back();
  for (std::size_t i = 0; i < path.size(); ++i) order.push_back((program + i) % path.size());
  return order;
}

// With `name_at(index)` for each chosen frame, and "..." for each run of others.
std::string joined_frames(const std::set<std::size_t>& chosen, std::size_t count, const auto& name_at) {
  std::vector<std::string> parts;
  std::size_t next = 0;
  for (const std::size_t index : chosen) {
    if (index > next) parts.emplace_back("...");
    parts.push_back(name_at(index));
    next = index + 1;
  }
  if (next < count) parts.emplace_back("...");
  return join(parts, " < ");
}

}  // namespace

std::string ReportText::path(const std::vector<const Function*>& functions, std::size_t room) {
  const std::size_t longest = functions.size() == 1 ? room : room * 3 / 5;
  const auto tried = [&](std::size_t index) { return fitted(short_name(functions[index]->label), longest); };
  std::set<std::size_t> chosen;
  for (const std::size_t index : frames_by_interest(functions)) {
    if (!chosen.insert(index).second || index == 0 || view_.full_names) continue;
    if (joined_frames(chosen, functions.size(), tried).size() <= room) continue;
    chosen.erase(index);
    break;
  }
  return joined_frames(chosen, functions.size(),
                       [&](std::size_t index) { return cell(name(functions[index]->label), longest); });
}

}  // namespace sonde
