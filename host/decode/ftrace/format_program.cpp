#include "host/decode/ftrace/format_program.hpp"

#include "host/decode/ftrace/address_text.hpp"
#include "host/decode/ftrace/c_tokens.hpp"
#include "host/decode/ftrace/helper_text.hpp"
#include "host/decode/ftrace/memory_text.hpp"

namespace sonde {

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
  std::ranges::fill(locals_, Value::unknown("unset"));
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
  Value value;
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

void FormatProgram::print_pointer(PrintJob& job, const Conversion& conversion, const Value& pointer) {
  if (pointer.is_number()) return put_address(job, conversion, pointer.bits);
  if (!pointer.is_memory() || prints_address(conversion.extension)) return put_failure(job, pointer);
  if (!can_print_memory(conversion.extension)) return job.put_unknown("memory");
  put_memory(job, conversion, pointer.bytes);
}

}  // namespace sonde
