#include "host/decode/ftrace/helper_text.hpp"

#include "host/decode/ftrace/memory_text.hpp"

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
Value elements_at(const Value& pointer, const Value& count, const Value& element_size) {
  for (const auto* operand : {&pointer, &count, &element_size}) {
    if (!operand->is_known()) return *operand;
  }
  if (!std::has_single_bit(element_size.bits) || element_size.bits > 8) return Value::unknown("undefined");
  const auto size = static_cast<std::uint64_t>(std::max(static_cast<std::int32_t>(count.bits), 0)) * element_size.bits;
  if (size != 0 && !pointer.is_memory()) return Value::unknown("memory");
  if (size > pointer.bytes.size()) return Value::damaged();
  return Value::at(pointer.bytes.first(static_cast<std::size_t>(size)));
}

}  // namespace

bool put_helper_text(PrintJob& job, Evaluator& evaluator, const Node& node) {
  const auto index = static_cast<std::size_t>(node.bits);
  const auto element_size = node.op == Op::print_array ? evaluator.number(node.c) : Value::of(1);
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

}  // namespace sonde
