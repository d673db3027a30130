#pragma once

#include <deque>

#include "tests/host/pass/fake_input.hpp"

namespace sonde::test {

// Hand-written events of the scheduler. Thread N is named "tN", and runs at priority N if that is below 100.
class EventScript {
 public:
  enum Id : std::uint16_t {
    sched_switch = 1,
    sched_waking,
    sched_wakeup,
    sched_wakeup_new,
    sched_migrate_task,
    irq_handler_entry,
    irq_handler_exit,
    softirq_entry,
    softirq_exit,
    cpu_frequency,
    cpu_idle,
    print,
  };
  // As in Linux 4.9, where they differ from today's.
  enum State : std::int32_t { runnable = 0, sleeping = 1, blocked = 2, dead = 64, preempted = 2048 };

  // Of the events that follow.
  EventScript& on(std::uint32_t cpu, std::int32_t tid) {
    cpu_ = cpu;
    tid_ = tid;
    return *this;
  }

  EventScript& event(std::uint64_t time_ns, Id id, std::vector<std::int32_t> numbers, std::string_view text = "") {
    Bytes& bytes = payloads_.emplace_back();
    numbers.resize(5);
    numbers.insert(numbers.begin(), {id, tid_});
    for (const auto number : numbers)
      append_unsigned(bytes, static_cast<std::uint32_t>(number), 4, std::endian::little);
    bytes.insert(bytes.end(), text.begin(), text.end());
    bytes.resize(60);
    return add(time_ns, TraceEvent{bytes});
  }

  EventScript& to(std::uint64_t time_ns, std::int32_t next, std::int32_t state = sleeping, std::string name = "") {
    if (name.empty()) name = name_of(tid_);
    name.resize(16);
    event(time_ns, sched_switch, {tid_, priority_of(tid_), state, next, priority_of(next)}, name + name_of(next));
    tid_ = next;
    return *this;
  }

  EventScript& wake(std::uint64_t time_ns, std::int32_t tid, Id id = sched_wakeup, std::int32_t cpu = 0) {
    return event(time_ns, id, {tid, priority_of(tid), cpu}, name_of(tid));
  }

  template <class Body>
  EventScript& add(std::uint64_t time_ns, Body body) {
    records_.push_back({time_ns, cpu_, std::nullopt, tid_, body});
    return *this;
  }

  EventScript& lose(std::uint64_t from_ns, std::uint64_t to_ns, StreamKind source = StreamKind::events) {
    return add(to_ns, Loss{source, LossCause::ring_full, from_ns, 1});
  }

  // The script must outlive it.
  std::unique_ptr<FakeInput> input() const {
    auto input = std::make_unique<FakeInput>(records_);
    int id = 0;
    const auto declare = [&](const char* system, const std::string& name, const std::vector<std::string>& numbers,
                             const std::vector<std::string>& texts = {}, const std::string& print = "\"\"") {
      std::string text = "name: " + name + "\nID: " + std::to_string(++id) + "\nformat:\n";
      const auto field = [&](const std::string& declaration, std::size_t offset, int size) {
        text += "\tfield:" + declaration + ";\toffset:" + std::to_string(offset) + ";\tsize:" + std::to_string(size) +
                ";\tsigned:1;\n";
      };
      field("int common_pid", 4, 4);
      for (std::size_t i = 0; i < numbers.size(); ++i) field("int " + numbers[i], 8 + 4 * i, 4);
      for (std::size_t i = 0; i < texts.size(); ++i) field("char " + texts[i] + "[16]", 28 + 16 * i, 16);
      input->catalog()->add_format(system, text + "\nprint fmt: " + print + "\n");
    };
    declare("sched", "sched_switch", {"prev_pid", "prev_prio", "prev_state", "next_pid", "next_prio"},
            {"prev_comm", "next_comm"},
            R"("prev_comm=%s prev_state=%s%s ==> next_comm=%s", REC->prev_comm, REC->prev_state & 2047 ? )"
            R"(__print_flags(REC->prev_state & 2047, "|", {1, "S"}, {2, "D"}, {64, "x"}) : "R", )"
            R"(REC->prev_state & 2048 ? "+" : "", REC->next_comm)");
    for (const auto* name : {"sched_waking", "sched_wakeup", "sched_wakeup_new"}) {
      declare("sched", name, {"pid", "prio", "target_cpu"}, {"comm"});
    }
    declare("sched", "sched_migrate_task", {"pid", "prio", "dest_cpu"}, {"comm"});
    declare("irq", "irq_handler_entry", {"irq"}, {"name"});
    declare("irq", "irq_handler_exit", {"irq"});
    for (const auto* name : {"softirq_entry", "softirq_exit"}) {
      declare("irq", name, {"vec"}, {}, R"("[action=%s]", __print_symbolic(REC->vec, {1, "TIMER"}))");
    }
    for (const auto* name : {"cpu_frequency", "cpu_idle"}) declare("power", name, {"state", "cpu_id"});
    declare("ftrace", "print", {}, {"buf"});
    return input;
  }

 private:
  static std::string name_of(std::int32_t tid) { return std::string{"t"}.append(std::to_string(tid)); }
  static std::int32_t priority_of(std::int32_t tid) { return tid > 0 && tid < 100 ? tid : 120; }

  std::deque<Bytes> payloads_;
  std::vector<Record> records_;
  std::uint32_t cpu_ = 0;
  std::int32_t tid_ = 0;
};

}  // namespace sonde::test
