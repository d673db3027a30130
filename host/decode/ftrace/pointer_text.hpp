#pragma once

#include "host/decode/ftrace/conversion.hpp"
#include "host/decode/ftrace/event_printer.hpp"

// The "%p" and "%s" conversions: text for addresses in the recorder's kernel, and for what they point to in the record.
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

bool can_print_memory(std::string_view extension);

// `memory` runs to the end of the record. "%pa" reads `conversion.size` bytes.
void put_memory(PrintJob& job, const Conversion& conversion, ByteView memory);

// Two digits a byte.
void put_hex_bytes(TextBuffer& out, ByteView bytes, std::string_view separator);

// An array of the kernel's longs, as "%*pb" prints it.
void put_bitmap(PrintJob& job, ByteView memory, std::size_t bit_count);

// "%pI" and "%pi". False if `memory` is too short.
bool put_ip_address(TextBuffer& out, std::string_view extension, const TargetReader& memory);

}  // namespace sonde
