#pragma once

#include <span>

#include "host/decode/ftrace/event_printer.hpp"
#include "host/decode/ftrace/expression.hpp"

namespace sonde {

// What an expression gives for one event.
struct Value {
  enum class State : std::uint8_t {
    number,   // An integer, or an address in the kernel.
    memory,   // A pointer to `bytes`, which run to the end of the record or literal.
    unknown,  // `bytes` name what we would need.
    damaged,  // It lies outside the record.
    leaving,  // A `break` is on its way to its switch.
  };
  static Value of(std::uint64_t bits) { return {State::number, bits, {}}; }
  static Value at(ByteView bytes) { return {State::memory, 0, bytes}; }
  static Value unknown(std::string_view what) { return {State::unknown, 0, as_bytes(what)}; }
  static Value damaged() { return {State::damaged, 0, {}}; }

  bool is_number() const { return state == State::number; }
  bool is_memory() const { return state == State::memory; }
  bool is_known() const { return is_number() || is_memory(); }
  bool is_true() const { return is_memory() || bits != 0; }

  State state = State::number;
  std::uint64_t bits = 0;
  ByteView bytes{};
};

// Runs compiled expressions on one event. There are no loops, so it visits each node once at most.
class Evaluator {
 public:
  Evaluator(const Expressions& code, const TargetKernel& kernel, const TargetReader& event, std::span<Value> locals)
      : code_{code}, kernel_{kernel}, event_{event}, locals_{locals} {}

  const Expressions& code() const { return code_; }

  Value value(NodeId id);
  // The same, but a pointer into the record is unknown: we do not know where the kernel kept the record.
  Value number(NodeId id);

  // Follows conditionals and blocks to the node that gives their value. If the way is not known, gives no_node and
  // leaves the reason in `failure`.
  NodeId choose(NodeId id, Value& failure);

 private:
  Value dynamic_array(const Node& node) const;
  Value load_from(const Node& node);
  Value advance(const Node& node);
  Value unary(const Node& node);
  Value binary(const Node& node);
  Value run(std::span<const NodeId> statements);
  Value run_switch(const Node& node);

  const Expressions& code_;
  const TargetKernel& kernel_;
  const TargetReader& event_;
  std::span<Value> locals_;
};

// Marks a value that cannot be printed.
inline void put_failure(PrintJob& job, const Value& value) {
  if (value.state == Value::State::damaged) return job.put_damaged();
  job.put_unknown(value.state == Value::State::unknown ? as_text(value.bytes) : "address");
}

}  // namespace sonde
