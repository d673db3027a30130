#pragma once

#include <memory>

#include "host/decode/ftrace/event_format.hpp"
#include "host/decode/ftrace/event_printer.hpp"

// The kernel prints these events with code of their own, and their print formats are only a hint.
// Each function gives null for a format that is not its kind. The printer keeps a reference to the format.
namespace sonde {

// Markers, trace_printk(), stacks, and the function and function_graph tracers.
std::unique_ptr<EventPrinter> tracer_event_printer(const EventFormat& format);

std::unique_ptr<EventPrinter> syscall_printer(const EventFormat& format);

// kprobes and uprobes, on entry and on return. Throws CompileError.
std::unique_ptr<EventPrinter> probe_printer(const EventFormat& format, const TargetKernel& kernel);

}  // namespace sonde
