#pragma once

#include "host/decode/ftrace/event_printer.hpp"

namespace sonde {

// What trace_printk() stored for a "%p" that follows its pointer.
enum class PointeeStorage : bool { pointer, text };

// Prints `format` with the arguments that trace_printk() packed (lib/vsprintf.c vbin_printf).
void put_packed_arguments(PrintJob& job, std::string_view format, ByteView arguments, PointeeStorage storage);

}  // namespace sonde
