#include "host/decode/ftrace/address_text.hpp"

#include <cstring>

namespace sonde {
namespace {

// The kernel's own error numbers, from 512 on (include/linux/errno.h).
constexpr std::array<const char*, 20> internal_errors{
    "ERESTARTSYS",  "ERESTARTNOINTR", "ERESTARTNOHAND", "ENOIOCTLCMD",     "ERESTART_RESTARTBLOCK",
    "EPROBE_DEFER", "EOPENSTALE",     "ENOPARAM",       nullptr,           "EBADHANDLE",
    "ENOTSYNC",     "EBADCOOKIE",     "ENOTSUPP",       "ETOOSMALL",       "ESERVERFAULT",
    "EBADTYPE",     "EJUKEBOX",       "EIOCBQUEUED",    "ERECALLCONFLICT", nullptr};

// The error that ERR_PTR() packed into `address`, or 0.
std::size_t error_in(std::uint64_t address, TargetAbi abi) {
  const auto value = sign_extend(address, abi.word_bytes());
  return value < 0 && value >= -4095 ? static_cast<std::size_t>(-value) : 0;
}

void put_error_name(TextBuffer& out, std::size_t error) {
  const char* name = error >= 512 && error - 512 < internal_errors.size() ? internal_errors[error - 512]
                                                                          : ::strerrorname_np(static_cast<int>(error));
  out.put('-');
  if (name == nullptr) return put_decimal(out, error);
  out.put(name);
}

void put_prefixed_hex(TextBuffer& out, std::uint64_t value, int least_digits = 1) {
  out.put("0x");
  put_hex(out, value, least_digits);
}

// A return address is looked up one byte back, since a call may be its function's last instruction.
void put_symbol(PrintJob& job, std::uint64_t address, WithOffset with_offset, std::uint64_t look_back = 0) {
  const auto symbol = job.kernel.symbols.find(TargetAddress{address - look_back});
  if (!symbol) return put_prefixed_hex(job.out, address);
  job.out.put(symbol->name);
  if (with_offset == WithOffset::yes) {
    job.out.put('+');
    put_prefixed_hex(job.out, address - value_of(symbol->start));
    job.out.put('/');
    symbol->size ? put_prefixed_hex(job.out, *symbol->size) : job.put_unknown("size");
  }
  if (symbol->module.empty() || symbol->module == "bpf") return;  // Only /proc/kallsyms calls that a module.
  job.out.put(" [");
  job.out.put(symbol->module);
  job.out.put(']');
}

// The kernel does not follow a pointer that is plainly bad. False for any other.
bool put_bad_pointer(PrintJob& job, const Conversion& conversion, std::uint64_t address) {
  if (address != 0 && address >= job.kernel.page_size && error_in(address, job.kernel.abi) == 0) return false;
  const auto start = job.out.size();
  job.out.put(address == 0 ? "(null)" : "(efault)");
  fit_text(job.out, start, conversion);
  return true;
}

void put_unknown_at(PrintJob& job, std::string_view what, std::uint64_t address) {
  job.out.put("<unknown:");
  job.out.put(what);
  job.out.put('@');
  put_prefixed_hex(job.out, address);
  job.out.put('>');
}

// f and F are older spellings of s and S; "fw" came later, for firmware nodes.
bool names_symbol(std::string_view extension) {
  return extension.find_first_of("sSfFB") == 0 && !extension.starts_with("fw");
}

}  // namespace

bool prints_address(std::string_view extension) {
  return names_symbol(extension) || extension.find_first_of("RrhbMmIiEUVN4adtCDgGOfAuk") != 0;
}

void put_address(PrintJob& job, const Conversion& conversion, std::uint64_t address) {
  const auto extension = conversion.extension;
  const auto word_bytes = job.kernel.abi.word_bytes();
  const auto start = job.out.size();
  address &= UINT64_MAX >> (64 - 8 * word_bytes);
  if (names_symbol(extension)) {
    const bool bare = extension.front() == 's' || extension.front() == 'f';
    put_symbol(job, address, bare ? WithOffset::no : WithOffset::yes, extension.front() == 'B' ? 1 : 0);
    fit_text(job.out, start, conversion);
  } else if (extension.starts_with('e') && error_in(address, job.kernel.abi) != 0) {
    put_error_name(job.out, error_in(address, job.kernel.abi));
    fit_text(job.out, start, conversion);
  } else if (prints_address(extension)) {
    Conversion number = conversion;
    number.base = 16;
    number.size = static_cast<std::uint8_t>(word_bytes);
    number.zero_pad = number.zero_pad || number.width < 0;
    if (number.width < 0) number.width = 2 * number.size;
    put_integer(job.out, number, address);
  } else if (extension == "ks" || extension == "us") {
    put_string_at(job, conversion, address);
  } else if (!put_bad_pointer(job, conversion, address)) {
    put_unknown_at(job, "memory", address);
  }
}

void put_string_at(PrintJob& job, const Conversion& conversion, std::uint64_t address) {
  if (const auto* text = job.kernel.strings.find(TargetAddress{address})) {
    const auto start = job.out.size();
    job.out.put(*text);
    fit_text(job.out, start, conversion);
  } else if (!put_bad_pointer(job, conversion, address)) {
    put_unknown_at(job, "string", address);
  }
}

void put_code_address(PrintJob& job, std::uint64_t address, WithOffset with_offset) {
  if (address == 0) return job.out.put('0');
  const auto symbol = job.kernel.symbols.find(TargetAddress{address});
  if (symbol && symbol->start == TargetAddress{address} && symbol->name.ends_with("kretprobe_trampoline")) {
    job.out.put("[unknown/kretprobe'd]");
  } else if (with_offset == WithOffset::yes) {
    put_symbol(job, address, with_offset);
  } else if (symbol) {
    job.out.put(symbol->name);
  } else {
    put_prefixed_hex(job.out, address, 8);
  }
}

}  // namespace sonde
