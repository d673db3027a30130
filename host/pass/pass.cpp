#include "host/pass/pass.hpp"

#include <algorithm>

namespace sonde {
namespace {

Need need_of_both(const Need& a, const Need& b) {
  if (a.only_counts || b.only_counts) return a.only_counts ? b : a;
  return {{std::min(a.time.first_ns, b.time.first_ns), std::max(a.time.last_ns, b.time.last_ns)}};
}

bool is_event_or_sample(const Record& record) {
  return std::holds_alternative<TraceEvent>(record.body) || std::holds_alternative<Sample>(record.body);
}

}  // namespace

void Pass::run() {
  ask_needs();
  while (!stopped_) {
    const Record* record = input_.next();
    if (record == nullptr) break;
    take(*record);
  }
  end();
}

void Pass::ask_needs() {
  need_ = {.only_counts = true};
  for (const Observer* observer : observers_) need_ = need_of_both(need_, observer->need());
  input_.need_only(need_);
}

void Pass::take(const Record& record) {
  summary_.add(record);
  // Not every input can leave them out by itself.
  if (need_.only_counts && is_event_or_sample(record)) return;
  machine_.apply(record);
  current_.record = &record;
  current_.task.reset();
  current_.stack = nullptr;
  current_.stack_number.reset();
  if (stored_ != nullptr && std::holds_alternative<Sample>(record.body)) stored_->locate_new_code(machine_, task().pid);
  for (Observer* observer : observers_) observer->observe(record);
}

void Pass::end() {
  summary_.add(input_.skipped());
  for (Observer* observer : observers_) observer->on_end(input_.status());
}

const Stack& Pass::unwind() {
  if (current_.stack == nullptr) current_.stack = &stacks().unwind(std::get<Sample>(current_.record->body), task().pid);
  return *current_.stack;
}

std::uint32_t Pass::stack_number() {
  if (!current_.stack_number) {
    current_.stack_number = stacks().add(std::get<Sample>(current_.record->body), task().pid, unwind());
  }
  return *current_.stack_number;
}

const NamedStacks& Pass::named_stacks() {
  if (!named_stacks_) named_stacks_ = stacks().name_all();
  return *named_stacks_;
}

std::vector<std::string> Pass::code_warnings() {
  auto warnings = symbolizer().warnings();
  if (stored_ != nullptr && !stacks().was_given_files()) {
    warnings.emplace_back(
        "a packed recording holds no instructions or types; for those, give --sysroot DIR with the programs that ran");
  }
  return warnings;
}

StackCollector& Pass::stacks() {
  if (!stacks_) stacks_.emplace(StackOptions{}, machine_, input_);
  return *stacks_;
}

}  // namespace sonde
