#pragma once

#include "host/decode/ftrace/conversion.hpp"
#include "host/decode/ftrace/event_printer.hpp"

// The "%p" conversions that print what the pointer points to, for bytes that are in the record.
namespace sonde {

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
