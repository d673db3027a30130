#include "host/symbols/symbolizer.hpp"

#include "host/symbols/sysroot.hpp"

namespace sonde {
namespace {

constexpr std::string_view kernel_label = "[kernel.kallsyms]";

CodeName unnamed(UnknownReason reason, std::optional<std::string_view> file = {}, const FoundFile* search = nullptr) {
  return {file, std::nullopt, 0, reason, search};
}

}  // namespace

// The mode decides, never the address: ARM's [vectors] page is user code above the kernel's start.
CodeLocation locate(const Machine& machine, std::optional<std::int32_t> pid, CpuMode mode,
                    std::optional<TargetAddress> address) {
  CodeLocation location;
  location.mode = mode;
  if (!address) return location;
  location.position = value_of(*address);
  const AddressSpace* maps = nullptr;
  if (mode == CpuMode::kernel) maps = &machine.kernel_maps();
  if (mode == CpuMode::user) maps = machine.maps_of(pid);
  const Mapping* mapping = maps != nullptr ? maps->find(*address) : nullptr;
  if (mapping == nullptr) return location;
  location.file = mapping->file;
  location.name = mapping->name;
  if (mode == CpuMode::user) location.position = mapping->offset_of(*address);
  if (mode == CpuMode::kernel) location.map_start = value_of(mapping->start);
  return location;
}

Symbolizer::Symbolizer(SymbolOptions options, const Machine& machine, const Device& device,
                       const KernelSymbols& kernel_symbols)
    : options_{std::move(options)}, machine_{machine}, device_{device}, kernel_symbols_{kernel_symbols} {
  for (const auto& root : options_.sysroots) check_sysroot(root);
}

CodeName Symbolizer::name(const CodeLocation& location) {
  if (!location.position) return unnamed(UnknownReason::no_address);
  if (location.mode == CpuMode::kernel) return name_kernel_code(location);
  if (location.mode != CpuMode::user) return unnamed(UnknownReason::other_mode);
  return location.file ? name_user_code(location) : unnamed(UnknownReason::no_map);
}

std::vector<SourceFrame> Symbolizer::source(const CodeLocation& /*location*/) { return {}; }

FoundFile& Symbolizer::found_file(const MappedFile& file) {
  Search& search = searches_[file.id];
  // Later records can add a build ID or a name. Only a file that its build ID has confirmed is final.
  const bool has_build_id = !file.build_id.empty();
  const bool is_final = search.had_build_id && search.found.symbols;
  if (!is_final && (search.had_build_id != has_build_id || search.names != file.names.size())) {
    search = {search_for(file, options_.sysroots, device_), has_build_id, file.names.size()};
  }
  return search.found;
}

CodeName Symbolizer::name_user_code(const CodeLocation& location) {
  FoundFile& found = found_file(machine_.files().at(*location.file));
  const std::string_view path = location.name->path;
  if (!found.symbols) return unnamed(found.reason, path, &found);
  const auto address = found.symbols->address_of(*location.position);
  if (!address) return unnamed(UnknownReason::outside_segments, path, &found);
  const auto function = found.symbols->function_at(*address);
  if (!function) return unnamed(UnknownReason::no_symbol, path, &found);
  return {path, function->name, function->offset, std::nullopt, &found};
}

CodeName Symbolizer::name_kernel_code(const CodeLocation& location) {
  std::string_view file = location.file ? std::string_view{location.name->path} : kernel_label;
  if (kernel_symbols_.hidden()) return unnamed(UnknownReason::kernel_hidden, file);
  if (kernel_symbols_.empty()) return unnamed(UnknownReason::no_kernel_symbols, file);

  // kallsyms has no sizes. A map bounds a symbol or, in a recording without kernel maps, the next symbol does.
  const auto symbol = kernel_symbols_.find(TargetAddress{*location.position});
  const bool is_bounded = symbol && (location.file ? value_of(symbol->start) >= location.map_start
                                                   : machine_.kernel_maps().empty() && symbol->size.has_value());
  if (!is_bounded) return unnamed(UnknownReason::outside_kernel, file);

  // The symbol knows its module better than the map: the size in /proc/modules includes parts that lie elsewhere.
  if (!symbol->module.empty()) {
    auto label = module_labels_.find(symbol->module);
    if (label == module_labels_.end()) {
      label = module_labels_.emplace(symbol->module, std::string{"["}.append(symbol->module).append("]")).first;
    }
    file = label->second;
  }
  return {file, symbol->name, *location.position - value_of(symbol->start), std::nullopt, nullptr};
}

}  // namespace sonde
