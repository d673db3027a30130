#pragma once

#include "common/abi/target.hpp"
#include "host/decode/ftrace/printk_formats.hpp"
#include "host/decode/ftrace/text_buffer.hpp"
#include "host/model/kernel_symbols.hpp"

namespace sonde {

// What we know of the recorder's kernel.
struct TargetKernel {
  TargetAbi abi;
  std::uint32_t page_size = 0;
  const KernelSymbols& symbols;
  PrintkFormats strings{};
  bool char_is_signed = false;
};

// One event on its way to text.
struct PrintJob {
  // For what only the running kernel could know.
  void put_unknown(std::string_view what) {
    out.put("<unknown:");
    out.put(what);
    out.put('>');
  }

  // For what lies outside the record.
  void put_damaged() {
    damaged = true;
    out.put("<damaged>");
  }

  const TargetKernel& kernel;
  TargetReader event;
  TextBuffer& out;
  bool damaged = false;
};

// Prints the events of one format.
class EventPrinter {
 public:
  virtual ~EventPrinter() = default;
  virtual void print(PrintJob& job) = 0;
  // The first thing that the format needs and we cannot know. Empty if there is none.
  virtual std::string_view first_unknown() const { return {}; }
};

}  // namespace sonde
