#pragma once

#include "host/decode/ftrace/conversion.hpp"
#include "host/decode/ftrace/event_printer.hpp"

// Text for addresses in the recorder's kernel.
namespace sonde {

// Whether "%p" with this extension prints the pointer itself, and not what it points to.
bool prints_address(std::string_view extension);

// Any "%p" conversion.
void put_address(PrintJob& job, const Conversion& conversion, std::uint64_t address);

// "%s".
void put_string_at(PrintJob& job, const Conversion& conversion, std::uint64_t address);

// A function as the tracers name it (kernel/trace/trace_output.c seq_print_ip_sym).
enum class WithOffset : bool { no, yes };
void put_code_address(PrintJob& job, std::uint64_t address, WithOffset with_offset = WithOffset::no);

}  // namespace sonde
