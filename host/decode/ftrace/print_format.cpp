#include "host/decode/ftrace/print_format.hpp"

#include "host/decode/ftrace/c_parser.hpp"

namespace sonde {
namespace {

// `tokens` stand after the format string.
PrintFormat with_arguments(std::string text, Tokens& tokens, const EventFormat& format, const TargetKernel& kernel) {
  PrintFormat parsed{std::move(text), {}, {}};
  CParser parser{tokens, format, kernel, parsed.code};
  while (tokens.accept(",") && tokens.peek().kind != Token::Kind::end) parsed.arguments.push_back(parser.argument());
  if (tokens.peek().kind != Token::Kind::end) tokens.fail();
  return parsed;
}

// TP_printk() pastes its format string between quotes as it is, so a quote inside it is not escaped
// (include/trace/stages/stage7_class_define.h). It ends at the first quote after which the rest is C.
std::optional<PrintFormat> parse_unescaped(const EventFormat& format, const TargetKernel& kernel) {
  constexpr int most_attempts = 16;
  const std::string_view source = format.print_format;
  int attempts = 0;
  for (std::size_t end = 1; end < source.size() && source.front() == '"' && attempts < most_attempts; ++end) {
    const auto rest = source.substr(end + 1);
    if (source[end] != '"' || (!rest.empty() && !rest.starts_with(','))) continue;
    try {
      Tokens tokens{rest};
      return with_arguments(std::string{source.substr(1, end - 1)}, tokens, format, kernel);
    } catch (const CompileError&) {
      ++attempts;
    }
  }
  return std::nullopt;
}

}  // namespace

PrintFormat parse_print_format(const EventFormat& format, const TargetKernel& kernel) {
  if (format.print_format.empty()) throw CompileError{"it has no print format"};
  if (format.print_format.size() > longest_print_format) throw CompileError{"it is too long"};
  try {
    Tokens tokens{format.print_format};
    auto text = tokens.take_strings();
    return with_arguments(std::move(text), tokens, format, kernel);
  } catch (const CompileError&) {
    auto parsed = parse_unescaped(format, kernel);
    // A string among the arguments can pass for the end of the format.
    if (!parsed || parsed->text.find("REC->") != std::string::npos || parsed->text.find("__get_") != std::string::npos)
      throw;
    return std::move(*parsed);
  }
}

}  // namespace sonde
