// The events of the "syscalls" system, as kernel/trace/trace_syscalls.c prints them.
#include "host/decode/ftrace/builtin_events.hpp"
#include "host/decode/ftrace/conversion.hpp"

namespace sonde {
namespace {

class SyscallPrinter final : public EventPrinter {
 public:
  // Every value is a register, in hex.
  struct Part {
    std::string text;
    const FieldFormat* value = nullptr;
  };
  SyscallPrinter(std::vector<Part> parts, std::string ending) : parts_{std::move(parts)}, ending_{std::move(ending)} {}

  void print(PrintJob& job) override {
    for (const auto& part : parts_) {
      job.out.put(part.text);
      const auto value = job.event.unsigned_at(part.value->offset, part.value->size);
      value ? put_hex(job.out, *value) : job.put_damaged();
    }
    job.out.put(ending_);
  }

 private:
  std::vector<Part> parts_;
  std::string ending_;
};

}  // namespace

std::unique_ptr<EventPrinter> syscall_printer(const EventFormat& format) {
  constexpr std::string_view enter = "sys_enter_";
  constexpr std::string_view exit = "sys_exit_";
  if (format.system != "syscalls") return nullptr;
  std::vector<SyscallPrinter::Part> parts;
  if (const auto* result = format.field("ret"); result != nullptr && format.name.starts_with(exit)) {
    parts.push_back({"sys_" + format.name.substr(exit.size()) + " -> 0x", result});
    return std::make_unique<SyscallPrinter>(std::move(parts), "");
  }
  // The arguments follow the call's number, which older kernels name "nr" as they may name an argument.
  auto field = std::ranges::find_if_not(format.fields, &FieldFormat::is_common);
  if (!format.name.starts_with(enter) || field == format.fields.end()) return nullptr;
  const auto opening = "sys_" + format.name.substr(enter.size()) + "(";
  while (++field != format.fields.end()) {
    if (!field->is_array) parts.push_back({(parts.empty() ? opening : ", ") + field->name + ": ", &*field});
  }
  auto ending = parts.empty() ? opening + ")" : ")";
  return std::make_unique<SyscallPrinter>(std::move(parts), std::move(ending));
}

}  // namespace sonde
