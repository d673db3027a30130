#include "host/code/symbols/kernel_names.hpp"

#include <elf.h>
#include <fcntl.h>

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "host/code/symbols/demangle.hpp"
#include "host/code/symbols/function_list.hpp"

namespace sonde {
namespace {

std::string_view label_of(const CodeLocation& location) {
  return location.file ? std::string_view{location.name->path} : kernel_label;
}

// "[wifi]" is "wifi" in kallsyms.
std::string_view module_name_of(const CodeLocation& location) {
  const auto label = label_of(location);
  return label.size() > 2 ? label.substr(1, label.size() - 2) : label;
}

HostFile open_vmlinux(const std::string& path) {
  auto elf = ElfFile::open(File::open(path, O_RDONLY | O_NONBLOCK));
  if (!elf || !elf->has_symtab()) {
    const char* why = !elf ? "it is not ELF" : elf->lacks_its_sections() ? "it is cut short" : "it has no symbols";
    throw SetupError{"cannot use '" + path + "' as a vmlinux: " + why,
                     "give --vmlinux the file of that name in the kernel's build folder, not the image that boots"};
  }
  return {std::make_shared<ElfFile>(std::move(*elf)), "", path};
}

}  // namespace

KernelNames::KernelNames(const std::optional<std::string>& vmlinux, FileSearch& files, const Machine& machine,
                         const KernelSymbols& kallsyms)
    : files_{files}, machine_{machine}, kallsyms_{kallsyms} {
  if (vmlinux) vmlinux_ = open_vmlinux(*vmlinux);
}

CodeName KernelNames::name(const CodeLocation& location) {
  if (!is_unloaded(location)) return needs_files(location) ? name_from_files(location) : name_from_kallsyms(location);
  CodeLocation unmapped = location;
  unmapped.file.reset();
  return name_from_kallsyms(unmapped);
}

bool KernelNames::is_unloaded(const CodeLocation& location) const {
  if (location.module_era == 0) return false;
  const auto name = module_name_of(location);
  return !kallsyms_.modules().loaded(name, location.module_era) && kallsyms_.modules().was_mapped(name);
}

// A module can be gone before its symbols are read, and the image's can be left out for their size.
bool KernelNames::needs_files(const CodeLocation& location) const {
  if (kallsyms_.empty()) return true;
  if (label_of(location) == kernel_label) return !kallsyms_.lists_image();
  const auto module = kallsyms_.modules().loaded(module_name_of(location), location.module_era);
  if (!module || kallsyms_.modules()[*module].has_symbols) return false;
  const auto neighbour = kallsyms_.find(TargetAddress{*location.position}, location.module_era);
  return !neighbour || !neighbour->in_module_map;
}

CodeName KernelNames::name_from_kallsyms(const CodeLocation& location) {
  // kallsyms has no sizes. A map bounds a symbol or, in a recording without kernel maps, the next symbol does.
  // Init code is in no map, and ends at a mark of its own.
  const TargetAddress address{*location.position};
  const auto symbol = kallsyms_.find(address, location.module_era);
  const bool needs_no_map = machine_.kernel_maps().empty() || kallsyms_.is_init_code(address);
  const bool is_bounded =
      symbol && (symbol->in_module_map ||
                 (location.file ? value_of(symbol->start) >= location.map_start : needs_no_map && symbol->size));
  if (!is_bounded) return unnamed(UnknownReason::outside_kernel, label_of(location));

  // The symbol knows its module better than the map: the size in /proc/modules includes parts that lie elsewhere.
  const std::string_view file =
      symbol->module.empty() ? label_of(location) : *kept_names_.insert(fmt::format("[{}]", symbol->module)).first;
  const std::string_view name =
      symbol->name.starts_with("_R") ? *kept_names_.insert(demangled(symbol->name)).first : symbol->name;
  return {file, name, *location.position - value_of(symbol->start), std::nullopt, nullptr};
}

CodeName KernelNames::without_file(const FoundFile& found, std::string_view label) const {
  if (found.reason == UnknownReason::build_id_differs) return unnamed(UnknownReason::kernel_differs, label, &found);
  if (kallsyms_.hidden()) return unnamed(UnknownReason::kernel_hidden, label);
  if (found.symtab) return unnamed(UnknownReason::kernel_offset_unknown, label, &found);
  return unnamed(UnknownReason::no_kernel_symbols, label);
}

CodeName KernelNames::name_from_files(const CodeLocation& location) {
  const auto label = label_of(location);
  const auto named = [&](const std::optional<FunctionHit>& function, const FoundFile& found) {
    return function ? CodeName{label, function->name, function->offset, std::nullopt, &found}
                    : unnamed(UnknownReason::outside_kernel, label);
  };
  if (label == kernel_label) {
    Image& kernel = image();
    if (!kernel.offset) return without_file(kernel.found, label);
    return named(kernel.found.symbols->function_at(*location.position - *kernel.offset), kernel.found);
  }
  Module& module = module_at(location);
  const auto address =
      module.map_starts_at_text ? module.file->text_address(*location.position - location.map_start) : std::nullopt;
  return address ? named(module.file->function_at(*address), module.found) : without_file(module.found, label);
}

std::vector<SourceFrame> KernelNames::source(const CodeLocation& location) {
  const CodeName named = name(location);
  if (!named.symbol) return {};
  auto frames = std::vector<SourceFrame>{};
  if (named.file != kernel_label) {
    frames = module_source(location, named);
  } else if (Image& kernel = image(); kernel.offset && kernel.found.debug) {
    const auto address = *location.position - *kernel.offset;
    // With no build ID to go by, kallsyms must at least agree on where the function starts.
    const auto function = kernel.found.symbols->function_at(address);
    if (kernel.found.unverified && (!function || function->offset != named.offset)) return {};
    if (!kernel.source) kernel.source.emplace(*kernel.found.debug, DwarfParts::lines);
    frames = kernel.source->frames_at(address, named.symbol);
  }
  // The names in kallsyms move when more arrive.
  if (!frames.empty()) frames.back().function = *kept_names_.emplace(*named.symbol).first;
  return frames;
}

LinkedCode KernelNames::linked(const CodeLocation& location) {
  const CodeName named = name(location);
  if (named.file != kernel_label) return {named, UnknownReason::module_code};
  Image& kernel = image();
  FoundFile* found = &kernel.found;
  if (!kernel.offset) {
    const bool is_refused = found->reason == UnknownReason::build_id_differs;
    if (found->reason == UnknownReason::wrong_machine) return {named, found->reason, found};
    return {named, is_refused || found->symtab ? without_file(*found, kernel_label).reason : UnknownReason::no_vmlinux,
            found};
  }
  const auto address = *location.position - *kernel.offset;
  const auto hit = found->symbols->function_at(address);
  if (!hit) return {named, UnknownReason::outside_kernel, found};
  if (found->unverified && named.symbol && hit->offset != named.offset) {
    return {named, UnknownReason::kernel_differs, found};
  }
  return {named, std::nullopt, found, hit->function, address};
}

std::vector<SourceFrame> KernelNames::module_source(const CodeLocation& location, const CodeName& named) {
  if (named.file != label_of(location)) return {};
  Module& module = module_at(location);
  if (!module.found.debug || !module.file) return {};
  const auto start = needs_files(location)
                         ? module.file->text_address(*location.position - location.map_start - named.offset)
                         : module.file->address_of(*named.symbol);
  const auto function = start ? module.file->function_at(*start + named.offset) : std::nullopt;
  if (!function || function->offset != named.offset) return {};
  return module.file->frames_at(*start + named.offset, *named.symbol);
}

EnumValues KernelNames::enum_values(const EnumNames& names) {
  Image& kernel = image();
  const auto& file = kernel.found.debug ? kernel.found.debug : kernel.found.symtab;
  if (!file) return {};
  if (!kernel.enums) kernel.enums.emplace(*file);
  return kernel.enums->values_of(names);
}

KernelNames::Image& KernelNames::image() {
  if (!image_map_) {
    for (const auto& map : machine_.kernel_maps().mappings()) {
      // perf writes a map at 0 when the addresses are hidden from it.
      const bool is_hidden = value_of(map.start) == 0 && value_of(map.end) == UINT64_MAX;
      if (!image_map_ && map.name->path == kernel_label && !is_hidden) image_map_ = map;
    }
  }
  const auto known = images_.try_emplace(image_map_.has_value());
  Image& kernel = known.first->second;
  if (!known.second) return kernel;

  const Bytes build_id = image_map_ ? machine_.files().at(image_map_->file).build_id : Bytes{};
  kernel.found =
      vmlinux_ ? files_.check_kernel(*vmlinux_, build_id) : files_.find_kernel(build_id, !kallsyms_.lists_image());
  if (kernel.found.symtab) kernel.offset = kernel_offset(*kernel.found.symtab, image_map_);
  if (kernel.offset)
    kernel.found.symbols.emplace(std::vector<ElfSegment>{}, list_kernel_functions(*kernel.found.symtab));

  warnings_.clear();
  if (!vmlinux_ || kernel.offset) return kernel;
  std::string why = "the recording does not show where the kernel was loaded";
  if (kernel.found.reason == UnknownReason::wrong_machine) why = "it is for another kind of machine";
  if (kernel.found.reason == UnknownReason::build_id_differs) {
    const auto& other = kernel.found.host_build_id;
    why = fmt::format("its build ID is {}, and the kernel that ran has {}", other.empty() ? "missing" : to_hex(other),
                      to_hex(build_id));
  }
  warnings_.push_back(fmt::format("--vmlinux {} was not used: {}", vmlinux_->path, why));
  return kernel;
}

KernelNames::Module& KernelNames::module_at(const CodeLocation& location) {
  const MappedFile& mapped = machine_.files().at(*location.file);
  const auto known = modules_.try_emplace(mapped.id);
  Module& module = known.first->second;
  if (!known.second) return module;
  module.found = files_.find_module(mapped, needs_files(location));
  if (!module.found.symtab) return module;
  module.file.emplace(*module.found.symtab);
  // s390 puts a module's GOT and PLT first. perf allows for them, and then its map starts within a page.
  module.map_starts_at_text = module.found.symtab->machine() != EM_S390 || location.map_start % 4096 != 0;
  return module;
}

}  // namespace sonde
