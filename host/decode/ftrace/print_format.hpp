#pragma once

#include <string>
#include <vector>

#include "host/decode/ftrace/event_format.hpp"
#include "host/decode/ftrace/event_printer.hpp"
#include "host/decode/ftrace/expression.hpp"

namespace sonde {

// What follows "print fmt:", parsed.
struct PrintFormat {
  std::string text;
  std::vector<NodeId> arguments;
  Expressions code;
};

// Throws CompileError.
PrintFormat parse_print_format(const EventFormat& format, const TargetKernel& kernel);

}  // namespace sonde
