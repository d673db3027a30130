#pragma once

#include "host/model/machine.hpp"
#include "host/pass/observer.hpp"
#include "host/pass/stacks.hpp"
#include "host/pass/summary.hpp"

namespace sonde {

// The one walk of an input. It keeps what every analysis needs, so that any number of them can share the reading:
//
//   Pass pass{input, stack_options};
//   Profiler profiler{pass, filter};  // An analysis attaches its parts, and then itself.
//   pass.run();
//   Profile profile = profiler.finish();
class Pass {
 public:
  explicit Pass(Input& input) : input_{input} {}
  // Throws at once if the options name a sysroot or a vmlinux that is none.
  Pass(Input& input, const StackOptions& options) : input_{input}, stacks_{std::in_place, options, machine_, input} {}
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;

  // Observers are called in the order of their attaching, and must last until the end.
  void attach(Observer& observer) { observers_.push_back(&observer); }

  // Reads the input to its end. It may leave out what no observer needs, which the summary still counts.
  void run();
  // For an observer, during run(): its need() has changed, or nothing more is wanted.
  void ask_needs();
  void stop() { stopped_ = true; }

  // In place of run(), for records that come another way, as those of several inputs on one axis do.
  void take(const Record& record);
  void end();

  // All of these stand at the record that is being observed.
  Input& input() const { return input_; }
  const Device& device() const { return input_.device(); }
  const Machine& machine() const { return machine_; }
  const Summary& summary() const { return summary_; }

  // For the code of a sample. A packed recording has the answers, and any other gets them from the files at hand.
  CodeName name(const CodeLocation& location) { return stacks().name(location); }
  std::vector<SourceFrame> source(const CodeLocation& location) { return stacks().source(location); }
  std::optional<std::uint64_t> function_start(const CodeLocation& location, const CodeName& name) {
    return stacks().function_start(location, name);
  }
  std::string portable_path(const CodeName& name) { return stacks().portable_path(name); }
  std::vector<std::string> naming_warnings() { return stacks().warnings(); }
  // For instructions and types, which only the files have.
  Symbolizer& symbolizer() { return stacks().symbolizer(); }
  std::vector<std::string> code_warnings();

  // Who the record is about.
  const Task& task() {
    if (!current_.task) current_.task = machine_.task_of(*current_.record);
    return *current_.task;
  }
  // For a sample. It is unwound only if an observer asks, and once however many do.
  const Stack& unwind();
  // Its index in NamedStacks::stacks.
  std::uint32_t stack_number();

  // After the end: the stacks whose numbers were asked for. The first call names them, which can take long.
  const NamedStacks& named_stacks();

 private:
  // The record that is being observed, and what has been worked out about it so far.
  struct Current {
    const Record* record = nullptr;
    std::optional<Task> task;
    const Stack* stack = nullptr;
    std::optional<std::uint32_t> stack_number;
  };

  StackCollector& stacks();

  Input& input_;
  StoredStacks* stored_ = dynamic_cast<StoredStacks*>(&input_);
  Machine machine_;
  Summary summary_;
  std::optional<StackCollector> stacks_;
  std::optional<NamedStacks> named_stacks_;
  std::vector<Observer*> observers_;
  Need need_;
  Current current_;
  bool stopped_ = false;
};

}  // namespace sonde
