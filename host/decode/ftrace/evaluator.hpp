#pragma once

#include <span>

#include "host/decode/ftrace/event_printer.hpp"
#include "host/decode/ftrace/expression.hpp"

namespace sonde {

// What an expression gives for one event.
struct CValue {
  enum class State : std::uint8_t {
    number,   // An integer, or an address in the kernel.
    memory,   // A pointer to `bytes`, which run to the end of the record or literal.
    unknown,  // `bytes` name what we would need.
    damaged,  // It lies outside the record.
    leaving,  // A `break` is on its way to its switch.
  };
  static CValue of(std::uint64_t bits) { return {State::number, bits, {}}; }
  static CValue at(ByteView bytes) { return {State::memory, 0, bytes}; }
  static CValue unknown(std::string_view what) { return {State::unknown, 0, as_bytes(what)}; }
  static CValue damaged() { return {State::damaged, 0, {}}; }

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
  Evaluator(const Expressions& code, const TargetKernel& kernel, const TargetReader& event, std::span<CValue> locals)
      : code_{code}, kernel_{kernel}, event_{event}, locals_{locals} {}

  const Expressions& code() const { return code_; }

  CValue value(NodeId id);
  // The same, but a pointer into the record is unknown: we do not know where the kernel kept the record.
  CValue number(NodeId id);

  // Follows conditionals and blocks to the node that gives their value. If the way is not known, gives no_node and
  // leaves the reason in `failure`.
  NodeId choose(NodeId id, CValue& failure);

 private:
  CValue dynamic_array(const Node& node) const;
  CValue load_from(const Node& node);
  CValue advance(const Node& node);
  CValue unary(const Node& node);
  CValue binary(const Node& node);
  CValue run(std::span<const NodeId> statements);
  CValue run_switch(const Node& node);

  const Expressions& code_;
  const TargetKernel& kernel_;
  const TargetReader& event_;
  std::span<CValue> locals_;
};

// Marks a value that cannot be printed.
inline void put_failure(PrintJob& job, const CValue& value) {
  if (value.state == CValue::State::damaged) return job.put_damaged();
  job.put_unknown(value.state == CValue::State::unknown ? as_text(value.bytes) : "address");
}

}  // namespace sonde
