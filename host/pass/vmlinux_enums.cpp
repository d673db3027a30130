#include "host/pass/vmlinux_enums.hpp"

#include <utility>

namespace sonde {

VmlinuxEnums::VmlinuxEnums(const SymbolOptions& options, const Machine& machine, Input& input,
                           std::function<void()> before_change)
    : input_{input}, before_change_{std::move(before_change)} {
  if (options.vmlinux) symbolizer_.emplace(options, machine, input.device(), input.kernel_symbols());
}

void VmlinuxEnums::complete(ByteView payload) {
  EventCatalog* catalog = input_.catalog();
  const EventFormat* format = catalog != nullptr ? catalog->format_of(payload) : nullptr;
  if (format == nullptr) return;
  if (format->id >= tried_.size()) tried_.resize(std::size_t{format->id} + 1);
  if (std::exchange(tried_[format->id], format) == format) return;
  const EnumNames names = unresolved_enums(*format);
  if (names.empty()) return;
  const EnumValues values = symbolizer_->kernel_enums(names);
  if (values.empty()) return;
  if (before_change_) before_change_();
  catalog->add_enums(values);
}

std::vector<std::string> VmlinuxEnums::warnings() const {
  return symbolizer_ ? symbolizer_->warnings() : std::vector<std::string>{};
}

}  // namespace sonde
