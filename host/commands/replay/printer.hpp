#pragma once

#include <memory>
#include <span>

#include "host/code/symbols/symbolizer.hpp"
#include "host/code/unwind/unwinder.hpp"
#include "host/output/event_text.hpp"

// The parts of a line of `replay`, and the two forms that it is printed in.
namespace sonde {

struct ReplayFrame {
  StackFrame frame;
  CodeName name;  // Its offset is that of the frame's own address.
  std::vector<SourceFrame> source;
  std::optional<UnwindMethod> method;  // How its caller was found, if we found it.
};

struct ReplaySample {
  const Sample& sample;
  std::string_view counter;
  CodeName name;
  std::span<const StackFrame> call_chain;
  std::optional<EventWithFormat> tracepoint;
  std::span<const ReplayFrame> stack;
  std::optional<CutReason> cut;
  std::optional<std::string_view> missing_file;  // Holds the caller of a stack that is cut for want of it.
  bool reaches_entry = false;
};

// Each appends one line, and in text a sample's stack below it. Those that return false met a damaged payload, and have
// said so in the line.
class ReplayPrinter {
 public:
  virtual ~ReplayPrinter() = default;
  virtual bool print_event(const Record& record, const Task& task, const EventWithFormat& event, std::string& out) = 0;
  virtual bool print_sample(const Record& record, const Task& task, const ReplaySample& sample, std::string& out) = 0;
  virtual void print_loss(const Record& record, const Loss& loss, std::string& out) = 0;
  virtual void print_data(const Record& record, const StreamData& data, std::string& out) = 0;
};

std::unique_ptr<ReplayPrinter> text_printer();
std::unique_ptr<ReplayPrinter> json_printer();
// With its quotes, as the JSON printer would write it.
std::string json_string(std::string_view text);

// The `text` of a sample's line, as the device gave it: not yet safe for a terminal.
bool append_sample_text(const ReplaySample& sample, std::string& out);

}  // namespace sonde
