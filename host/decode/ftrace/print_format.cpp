#include "host/decode/ftrace/print_format.hpp"

#include "host/decode/ftrace/c_parser.hpp"
#include "host/decode/ftrace/c_tokens.hpp"
#include "host/decode/ftrace/pointer_text.hpp"

namespace sonde {
namespace {

void put_symbolic(TextBuffer& out, const LabelTable& table, std::uint64_t value) {
  const auto row = std::ranges::find(table.rows, value, &LabelTable::Row::value);
  if (row != table.rows.end() && !row->label.empty()) return out.put(row->label);
  out.put("0x");
  put_hex(out, value);
}

// Each label takes its bits, so an earlier one that covers several hides the later ones.
void put_flags(TextBuffer& out, const LabelTable& table, std::uint64_t flags) {
  std::string_view separator;
  for (const auto& row : table.rows) {
    if (flags == 0) break;
    if ((flags & row.value) != row.value) continue;
    flags &= ~row.value;
    out.put(separator);
    out.put(row.label);
    separator = table.separator;
  }
  if (flags == 0) return;
  out.put(separator);
  out.put("0x");
  put_hex(out, flags);
}

// Linux 6.1 prints 16 bytes at a time, with no space between the runs.
void put_hex_runs(TextBuffer& out, ByteView bytes, std::string_view separator) {
  for (std::size_t at = 0; at < bytes.size(); at += 16) {
    put_hex_bytes(out, bytes.subspan(at, std::min<std::size_t>(16, bytes.size() - at)), separator);
  }
}

void put_elements(TextBuffer& out, const TargetReader& array, std::size_t element_size) {
  out.put('{');
  for (std::size_t at = 0; const auto element = array.unsigned_at(at, element_size); at += element_size) {
    out.put(at == 0 ? "0x" : ",0x");
    put_hex(out, *element);
  }
  out.put('}');
}

void put_dump_row(TextBuffer& out, const HexDumpStyle& style, const TargetReader& row) {
  const auto start = out.size();
  const auto group_size = row.bytes().size() % style.group_size == 0 ? style.group_size : 1;
  for (std::size_t at = 0; const auto group = row.unsigned_at(at, group_size); at += group_size) {
    if (at != 0) out.put(' ');
    put_hex(out, *group, static_cast<int>(2 * group_size));
  }
  if (!style.with_text) return;
  const auto text_column = 2 * style.row_size + style.row_size / group_size + 1;
  out.repeat(' ', static_cast<int>(text_column - (out.size() - start)));
  for (const auto byte : row.bytes()) out.put(byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '.');
}

void put_hex_dump(PrintJob& job, const HexDumpStyle& style, ByteView bytes) {
  job.out.put('\n');
  for (std::size_t at = 0; at < bytes.size(); at += style.row_size) {
    job.out.put(style.prefix);
    if (style.with_offset) {
      put_hex(job.out, at, 8);
      job.out.put(": ");
    }
    put_dump_row(job.out, style, {bytes.subspan(at, std::min(style.row_size, bytes.size() - at)), job.kernel.abi});
    job.out.put('\n');
  }
}

// The `count` elements that `pointer` leads to.
CValue elements_at(const CValue& pointer, const CValue& count, const CValue& element_size) {
  for (const auto* operand : {&pointer, &count, &element_size}) {
    if (!operand->is_known()) return *operand;
  }
  if (!std::has_single_bit(element_size.bits) || element_size.bits > 8) return CValue::unknown("undefined");
  const auto size = static_cast<std::uint64_t>(std::max(static_cast<std::int32_t>(count.bits), 0)) * element_size.bits;
  if (size != 0 && !pointer.is_memory()) return CValue::unknown("memory");
  if (size > pointer.bytes.size()) return CValue::damaged();
  return CValue::at(pointer.bytes.first(static_cast<std::size_t>(size)));
}

// Prints a node of one of the print_* kinds: the kernel's __print_* helpers (kernel/trace/trace_output.c).
// False if it had to print a mark instead.
bool put_helper_text(PrintJob& job, Evaluator& evaluator, const Node& node) {
  const auto index = static_cast<std::size_t>(node.bits);
  const auto element_size = node.op == Op::print_array ? evaluator.number(node.c) : CValue::of(1);
  auto subject = evaluator.value(node.a);
  if (node.b != no_node) subject = elements_at(subject, evaluator.number(node.b), element_size);
  if (!subject.is_known()) {
    put_failure(job, subject);
    return false;
  }
  switch (node.op) {
    case Op::print_symbolic:
      put_symbolic(job.out, evaluator.code().tables[index], subject.bits);
      break;
    case Op::print_flags:
      put_flags(job.out, evaluator.code().tables[index], subject.bits);
      break;
    case Op::print_array:
      put_elements(job.out, {subject.bytes, job.kernel.abi}, static_cast<std::size_t>(element_size.bits));
      break;
    case Op::print_bitmask:
      put_bitmap(job, subject.bytes, 8 * subject.bytes.size());
      break;
    case Op::print_hex_dump:
      put_hex_dump(job, evaluator.code().dumps[index], subject.bytes);
      break;
    default:
      put_hex_runs(job.out, subject.bytes, node.op == Op::print_hex ? " " : "");
  }
  return true;
}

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

FormatProgram::FormatProgram(PrintFormat format, WordSize word_size, Strings strings)
    : format_{std::move(format)}, locals_(format_.code.local_count) {
  auto next_argument = format_.arguments.begin();
  const auto take_argument = [&] {
    if (next_argument == format_.arguments.end()) throw CompileError{"it has more conversions than arguments"};
    return *next_argument++;
  };
  for (std::string_view rest = format_.text; !rest.empty();) {
    auto& step = steps_.emplace_back(Step{take_literal(rest)});
    if (rest.empty()) break;
    const auto conversion = take_conversion(rest, word_size);
    if (!conversion) throw CompileError{"it has a conversion that the kernel does not know"};
    if (conversion->kind == Conversion::Kind::percent) {
      step.text = {step.text.data(), step.text.size() + 1};
      continue;
    }
    step.conversion = *conversion;
    if (conversion->width_is_argument) step.width = take_argument();
    if (conversion->precision_is_argument) step.precision = take_argument();
    step.argument = take_argument();
    choose_path(step);
    note_unknowns(step, word_size);

    const Node& node = format_.code.nodes[step.argument];
    if (strings == Strings::probed && node.op == Op::data_loc && step.text.ends_with('"') && rest.starts_with('"')) {
      step.text.remove_suffix(1);
      rest.remove_prefix(1);
      step.path = Path::probed_string;
      step.size = 4;
      step.offset = static_cast<std::uint32_t>(node.bits);
    }
  }
}

void FormatProgram::choose_path(Step& step) const {
  const auto& conversion = step.conversion;
  const Node& node = format_.code.nodes[step.argument];
  step.path = Path::general;
  const bool is_plain = conversion.kind == Conversion::Kind::integer && conversion.width < 0 &&
                        conversion.precision < 0 && step.width == no_node && step.precision == no_node &&
                        !conversion.prefix && !conversion.upper_case && conversion.positive_sign == '\0';
  if (!is_plain || node.op != Op::field || node.type.size > conversion.size) return;
  step.offset = static_cast<std::uint32_t>(node.bits);
  step.size = node.type.size;
  if (node.type.is_signed) {
    if (conversion.is_signed) step.path = Path::signed_field;
  } else if (conversion.base == 10) {
    step.path = conversion.is_signed && node.type.size == conversion.size ? Path::signed_field : Path::unsigned_field;
  } else if (conversion.base == 16) {
    step.path = Path::hex_field;
  }
}

void FormatProgram::note_unknowns(Step& step, WordSize word_size) {
  const auto& code = format_.code;
  const auto note = [this](std::string_view what) {
    if (first_unknown_.empty()) first_unknown_ = what;
  };
  for (const auto id : {step.width, step.precision, step.argument}) {
    if (id == no_node || code.nodes[id].doubt == no_node) continue;
    note(code.strings[static_cast<std::size_t>(code.nodes[code.nodes[id].doubt].bits)]);
  }
  if (step.conversion.kind != Conversion::Kind::pointer) return;
  const Node& node = code.nodes[step.argument];
  const auto extension = step.conversion.extension;
  if (prints_address(extension)) {
    if (node.is_at_hand) note("address");
  } else if (!node.is_at_hand || !can_print_memory(extension)) {
    note("memory");
  }
  // Whether a 32-bit kernel's phys_addr_t takes 64 bits shows only in the field.
  if (extension.starts_with('a'))
    step.conversion.size = word_size == WordSize::bits64 || node.type.pointee_size == 8 ? 8 : 4;
}

void FormatProgram::print(PrintJob& job) {
  std::ranges::fill(locals_, CValue::unknown("unset"));
  Evaluator evaluator{format_.code, job.kernel, job.event, locals_};
  const TargetReader event = job.event;  // A copy that stores of text cannot alias stays in registers.
  for (const auto& step : steps_) {
    job.out.put(step.text);
    if (step.path == Path::text_only || job.out.full()) continue;
    const auto bits = step.path == Path::general ? std::nullopt : event.unsigned_at(step.offset, step.size);
    if (!bits) {
      print_general(job, evaluator, step);
    } else if (step.path == Path::signed_field) {
      put_signed_decimal(job.out, sign_extend(*bits, step.size));
    } else if (step.path == Path::unsigned_field) {
      put_decimal(job.out, *bits);
    } else if (step.path == Path::hex_field) {
      put_hex(job.out, *bits);
    } else if (*bits >> 16 == 0) {
      job.out.put("(fault)");
    } else {
      job.out.put('"');
      print_general(job, evaluator, step);
      job.out.put('"');
    }
  }
}

void FormatProgram::print_general(PrintJob& job, Evaluator& evaluator, const Step& step) {
  auto conversion = step.conversion;
  if (step.width != no_node) {
    const auto width = evaluator.number(step.width);
    if (!width.is_number()) return put_failure(job, width);
    conversion.set_width(static_cast<std::int64_t>(width.bits));
  }
  if (step.precision != no_node) {
    const auto precision = evaluator.number(step.precision);
    if (!precision.is_number()) return put_failure(job, precision);
    conversion.set_precision(static_cast<std::int64_t>(precision.bits));
  }
  if (conversion.kind == Conversion::Kind::string) return print_string(job, evaluator, conversion, step.argument);
  const auto value = evaluator.value(step.argument);
  if (conversion.kind == Conversion::Kind::pointer) return print_pointer(job, conversion, value);
  if (!value.is_number()) return put_failure(job, value);
  (conversion.kind == Conversion::Kind::integer ? put_integer : put_character)(job.out, conversion, value.bits);
}

void FormatProgram::print_string(PrintJob& job, Evaluator& evaluator, const Conversion& conversion, NodeId argument) {
  const auto start = job.out.size();
  CValue value;
  argument = evaluator.choose(argument, value);
  if (argument == no_node) return put_failure(job, value);
  if (const Node& node = evaluator.code().nodes[argument]; node.op >= Op::print_symbolic) {
    if (put_helper_text(job, evaluator, node)) fit_text(job.out, start, conversion);
    return;
  }
  value = evaluator.value(argument);
  if (value.is_number()) return put_string_at(job, conversion, value.bits);
  if (!value.is_memory()) return put_failure(job, value);
  job.out.put(text_before_nul(value.bytes));
  fit_text(job.out, start, conversion);
}

void FormatProgram::print_pointer(PrintJob& job, const Conversion& conversion, const CValue& pointer) {
  if (pointer.is_number()) return put_address(job, conversion, pointer.bits);
  if (!pointer.is_memory() || prints_address(conversion.extension)) return put_failure(job, pointer);
  if (!can_print_memory(conversion.extension)) return job.put_unknown("memory");
  put_memory(job, conversion, pointer.bytes);
}

}  // namespace sonde
