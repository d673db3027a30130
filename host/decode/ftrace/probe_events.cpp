// Dynamic events, as kernel/trace/trace_kprobe.c and trace_uprobe.c print them. Their print formats are right for the
// arguments, but give the probe's place as bare numbers.
#include "host/decode/ftrace/address_text.hpp"
#include "host/decode/ftrace/builtin_events.hpp"
#include "host/decode/ftrace/format_program.hpp"

namespace sonde {
namespace {

class ProbePrinter final : public EventPrinter {
 public:
  // `function` is null unless the probe is on a return, and `place` then the address that it returns to.
  ProbePrinter(const FieldFormat& place, const FieldFormat* function, bool in_user_space, PrintFormat arguments,
               WordSize word_size)
      : place_{place},
        function_{function},
        in_user_space_{in_user_space},
        arguments_{std::move(arguments), word_size, FormatProgram::Strings::probed} {}

  void print(PrintJob& job) override {
    job.out.put('(');
    put_place(job, place_, WithOffset::yes);
    if (function_ != nullptr) {
      job.out.put(" <- ");
      put_place(job, *function_, WithOffset::no);
    }
    job.out.put(')');
    arguments_.print(job);
  }

  std::string_view first_unknown() const override { return arguments_.first_unknown(); }

 private:
  void put_place(PrintJob& job, const FieldFormat& field, WithOffset with_offset) const {
    const auto address = job.event.unsigned_at(field.offset, field.size);
    if (!address) return job.put_damaged();
    if (!in_user_space_ && job.kernel.symbols.find(TargetAddress{*address})) {
      return put_code_address(job, *address, with_offset);
    }
    job.out.put("0x");
    put_hex(job.out, *address);
  }

  const FieldFormat& place_;
  const FieldFormat* function_;
  bool in_user_space_;
  FormatProgram arguments_;
};

}  // namespace

std::unique_ptr<EventPrinter> probe_printer(const EventFormat& format, const TargetKernel& kernel) {
  const auto* function = format.field("__probe_func");
  const auto* place = format.field(function != nullptr ? "__probe_ret_ip" : "__probe_ip");
  if (place == nullptr) return nullptr;
  auto parsed = parse_print_format(format, kernel);
  const std::string_view head = function != nullptr ? "(%lx <- %lx)" : "(%lx)";
  const auto head_arguments = std::ranges::count(head, '%');
  if (!parsed.text.starts_with(head) || std::ssize(parsed.arguments) < head_arguments) return nullptr;
  parsed.text.erase(0, head.size());
  parsed.arguments.erase(parsed.arguments.begin(), parsed.arguments.begin() + head_arguments);
  // The two kinds have the same format. These are the groups that the kernel and perf give uprobes; in any other, a
  // user address is told by its having no kernel symbol.
  const bool in_user_space = format.system == "uprobes" || format.system.starts_with("probe_");
  return std::make_unique<ProbePrinter>(*place, function, in_user_space, std::move(parsed), kernel.abi.word_size);
}

}  // namespace sonde
