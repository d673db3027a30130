#pragma once

#include <string>
#include <vector>

#include "host/decode/ftrace/conversion.hpp"
#include "host/decode/ftrace/evaluator.hpp"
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

// A print format as a list of steps, each some text and then one conversion.
class FormatProgram final : public EventPrinter {
 public:
  // A probe prints "(fault)" in place of a quoted string that it could not read.
  enum class Strings : bool { plain, probed };

  // Throws CompileError.
  FormatProgram(PrintFormat format, WordSize word_size, Strings strings = Strings::plain);
  FormatProgram(const FormatProgram&) = delete;  // The steps point into the format.

  void print(PrintJob& job) override;
  std::string_view first_unknown() const override { return first_unknown_; }

 private:
  // All but `general` are short ways for a conversion that has no flags and prints a field as it is.
  enum class Path : std::uint8_t { text_only, general, signed_field, unsigned_field, hex_field, probed_string };

  struct Step {
    std::string_view text;
    Path path = Path::text_only;
    std::uint8_t size = 0;     // Of the field, or of the word that locates it,
    std::uint32_t offset = 0;  // and its place.
    Conversion conversion{};
    NodeId width = no_node;
    NodeId precision = no_node;
    NodeId argument = no_node;
  };

  void choose_path(Step& step) const;
  void note_unknowns(Step& step, WordSize word_size);
  static void print_general(PrintJob& job, Evaluator& evaluator, const Step& step);
  static void print_string(PrintJob& job, Evaluator& evaluator, const Conversion& conversion, NodeId argument);
  static void print_pointer(PrintJob& job, const Conversion& conversion, const CValue& pointer);

  PrintFormat format_;
  std::vector<Step> steps_;
  std::vector<CValue> locals_;
  std::string first_unknown_;
};

}  // namespace sonde
