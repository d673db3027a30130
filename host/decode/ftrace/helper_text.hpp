#pragma once

#include "host/decode/ftrace/evaluator.hpp"

namespace sonde {

// Prints a node of one of the print_* kinds: the kernel's __print_* helpers (kernel/trace/trace_output.c).
// False if it had to print a mark instead.
bool put_helper_text(PrintJob& job, Evaluator& evaluator, const Node& node);

}  // namespace sonde
