#include "host/code/symbols/symbolizer.hpp"

#include <array>

#include "host/code/symbols/go_table.hpp"
#include "host/code/symbols/jit_names.hpp"
#include "host/code/symbols/kernel_names.hpp"

namespace sonde {
namespace {

// Code that ARM kernels put in every process, in pages with no ELF header. The helpers' places are an ABI
// (Documentation/arm/kernel_user_helpers.rst); the signal page holds nothing but the return from a handler.
struct KernelPagePart {
  std::string_view page;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::string_view name;
};
constexpr std::array<KernelPagePart, 5> kernel_page_parts{{
    {"[vectors]", 0xf60, 0xfa0, "__kuser_cmpxchg64"},
    {"[vectors]", 0xfa0, 0xfc0, "__kuser_memory_barrier"},
    {"[vectors]", 0xfc0, 0xfe0, "__kuser_cmpxchg"},
    {"[vectors]", 0xfe0, 0xffc, "__kuser_get_tls"},
    {"[sigpage]", 0, 0x1000, "sigreturn_codes"},
}};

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
  if (mode == CpuMode::kernel && machine.module_era() != 0 &&
      (mapping == nullptr || mapping->name->path != kernel_label)) {
    location.module_era = machine.module_era();
  }
  if (mapping == nullptr) return location;
  if (mode == CpuMode::user) {
    location = locate_in(*mapping, *address);
    if (is_jit_memory(mapping->name->path)) location.jit = {*pid, machine.began_ns(*pid), value_of(*address)};
    return location;
  }
  location.file = mapping->file;
  location.name = mapping->name;
  location.map_start = value_of(mapping->start);
  return location;
}

Symbolizer::Symbolizer(const SymbolOptions& options, const Machine& machine, const Device& device,
                       const KernelSymbols& kernel_symbols)
    : machine_{machine},
      device_{device},
      source_parts_{options.lines ? DwarfParts::lines : DwarfParts::functions},
      files_{options.sysroots, device, options.indexes},
      kernel_{std::make_unique<KernelNames>(options.vmlinux, files_, machine, kernel_symbols)},
      jit_{std::make_shared<JitNames>(options.sysroots, device)} {}

Symbolizer::~Symbolizer() = default;

CodeName Symbolizer::name(const CodeLocation& location) {
  if (!location.position) return unnamed(UnknownReason::no_address);
  if (location.mode == CpuMode::kernel) return kernel_->name(location);
  if (location.mode != CpuMode::user) return unnamed(UnknownReason::other_mode);
  return location.file ? name_user_code(location) : unnamed(UnknownReason::no_map);
}

std::vector<SourceFrame> Symbolizer::source(const CodeLocation& location) {
  if (!location.position) return {};
  if (location.mode == CpuMode::kernel) return kernel_->source(location);
  if (location.mode != CpuMode::user || !location.file) return {};
  Search& search = search_of(machine_.files().at(*location.file));
  auto& symbols = search.found.symbols;
  const auto address = search.found.debug || search.found.go ? symbols->address_of(*location.position) : std::nullopt;
  if (!address) return {};
  const auto function = symbols->function_at(*address);
  const auto symbol = function ? std::optional{function->name} : std::nullopt;
  if (!search.source && search.found.debug) {
    search.source = std::make_shared<SourceIndex>(*search.found.debug, source_parts_);
  }
  auto frames = search.source ? search.source->frames_at(*address, symbol) : std::vector<SourceFrame>{};
  if (frames.empty() && search.found.go) frames = search.found.go->frames_at(*address, symbol);
  return frames;
}

LinkedCode Symbolizer::linked(const CodeLocation& location) {
  if (location.position && location.mode == CpuMode::kernel) return kernel_->linked(location);
  const CodeName named = name(location);
  if (named.search == nullptr) return {named, named.reason};
  FoundFile& found = found_file(machine_.files().at(*location.file));
  if (named.reason || !found.symbols) return {named, named.reason.value_or(found.reason), &found};
  const auto address = *found.symbols->address_of(*location.position);
  return {named, std::nullopt, &found, found.symbols->function_at(address)->function, address};
}

FoundFile& Symbolizer::found_kernel() { return kernel_->found_image(); }

EnumValues Symbolizer::kernel_enums(const EnumNames& names) { return kernel_->enum_values(names); }

FoundFile& Symbolizer::found_file(const MappedFile& file) { return search_of(file).found; }

std::vector<std::string> Symbolizer::warnings() const {
  auto warnings = kernel_->warnings();
  for (auto& warning : files_.warnings()) warnings.push_back(std::move(warning));
  return warnings;
}

Symbolizer::Search& Symbolizer::search_of(const MappedFile& file) {
  Search& search = searches_[file.id];
  // Later records can add a build ID, a name or an image. Only a file that its build ID has confirmed is final.
  const bool has_build_id = !file.build_id.empty();
  const bool is_final = search.had_build_id && search.found.program;
  const bool has_new_image = has_build_id && search.images != device_.images.size();
  if (!is_final && (search.had_build_id != has_build_id || search.names != file.names.size() || has_new_image)) {
    if (search.source || search.found.go) replaced_.push_back(std::move(search));
    search = {files_.find(file), nullptr, has_build_id, file.names.size(), device_.images.size()};
  }
  return search;
}

CodeName Symbolizer::name_user_code(const CodeLocation& location) {
  FoundFile& found = found_file(machine_.files().at(*location.file));
  const std::string_view path = location.name->path;
  if (!found.symbols) {
    if (const auto named = location.jit ? jit_->name(*location.jit, path) : std::nullopt) return *named;
    const auto in_page = *location.position % 0x1000;
    for (const auto& part : kernel_page_parts) {
      if (path != part.page || in_page < part.start || in_page >= part.end) continue;
      return {path, part.name, in_page - part.start, std::nullopt, &found};
    }
    return unnamed(found.reason, path, &found);
  }
  const auto address = found.symbols->address_of(*location.position);
  if (!address) return unnamed(UnknownReason::outside_segments, path, &found);
  const auto function = found.symbols->function_at(*address);
  if (!function) return unnamed(found.reason, path, &found);
  return {path, function->name, function->offset, std::nullopt, &found};
}

}  // namespace sonde
