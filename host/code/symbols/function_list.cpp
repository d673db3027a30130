#include "host/code/symbols/function_list.hpp"

#include <elf.h>

#include <algorithm>
#include <array>

#include "host/code/symbols/dynamic_table.hpp"
#include "host/code/symbols/go_table.hpp"

namespace sonde {
namespace {

struct Stub {
  std::uint64_t slot = 0;
  std::uint64_t size = 0;
};

// The bytes from where a stub may begin. Beyond their end lie zeros, which no stub ends with.
struct StubSite {
  TargetReader code;
  std::uint64_t address = 0;
  std::uint64_t got = 0;

  std::uint32_t at(std::uint64_t offset, std::size_t width = 4) const {
    return static_cast<std::uint32_t>(code.unsigned_at(offset, width).value_or(0));
  }
  std::uint64_t signed_at(std::uint64_t offset, std::size_t width) const {
    return static_cast<std::uint64_t>(sign_extend(at(offset, width), width));
  }
};

// [bx pc; nop]  add ip, pc, #A;  add ip, ip, #B;  [add ip, ip, #C]  ldr pc, [ip, #D]!
std::optional<Stub> arm_stub(const StubSite& site) {
  const auto immediate = [&](std::uint64_t at) {
    return std::rotr(site.at(at) & 0xff, static_cast<int>(site.at(at) >> 8 & 15) * 2);
  };
  std::uint64_t at = site.at(0, 2) == 0x4778 ? 4 : 0;
  if (site.at(at) >> 12 != 0xe28fc) return std::nullopt;
  auto slot = site.address + at + 8 + immediate(at);
  for (at += 4; at < 16 && site.at(at) >> 12 == 0xe28cc; at += 4) slot += immediate(at);
  if (site.at(at) >> 12 != 0xe5bcf) return std::nullopt;
  return Stub{(slot + (site.at(at) & 0xfff)) & UINT32_MAX, at + 4};
}

// [bti c]  adrp x16, PAGE;  ldr x17, [x16, #A];  add x16, x16, #A;  [autia1716]  br x17
std::optional<Stub> arm64_stub(const StubSite& site) {
  const std::uint64_t at = site.at(0) == 0xd503245f ? 4 : 0;
  const auto adrp = site.at(at);
  const auto load = site.at(at + 4);
  const auto jump_at = at + (site.at(at + 12) == 0xd503219f ? 16 : 12);
  if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 || site.at(jump_at) != 0xd61f0220) {
    return std::nullopt;
  }
  const std::uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
  const auto distance = static_cast<std::uint64_t>(sign_extend(pages << 3, 3)) << 9;
  return Stub{((site.address + at) & ~std::uint64_t{0xfff}) + distance + std::uint64_t{load >> 10 & 0xfff} * 8,
              jump_at + 4};
}

// [endbr]  [bnd] jmp *SLOT, then a push for lazy binding, or padding.
std::optional<Stub> x86_stub(const StubSite& site) {
  const bool wide = site.code.abi().word_size == WordSize::bits64;
  const bool has_endbr = site.at(0) == (wide ? 0xfa1e0ff3 : 0xfb1e0ff3);
  std::uint64_t at = has_endbr ? 4 : 0;
  if (site.at(at, 1) == 0xf2) ++at;
  const std::uint64_t size = has_endbr || site.at(at + 6, 1) == 0x68 ? 16 : 8;
  const auto operand = site.signed_at(at + 2, 4);
  if (site.at(at, 2) == 0x25ff) return Stub{wide ? site.address + at + 6 + operand : operand & UINT32_MAX, size};
  if (site.at(at, 2) == 0xa3ff && !wide) return Stub{(site.got + operand) & UINT32_MAX, size};  // From %ebx.
  return std::nullopt;
}

// larl %r1, SLOT;  lg %r1, 0(%r1);  br %r1, then the lazy binding.
std::optional<Stub> s390x_stub(const StubSite& site) {
  if (site.at(0, 2) != 0xc010 || site.at(6) != 0xe3101000 || site.at(10) != 0x000407f1) return std::nullopt;
  return Stub{site.address + 2 * site.signed_at(2, 4), 32};
}

// lis r11, HIGH;  lwz r11, LOW(r11);  mtctr r11;  bctr. The position-independent form counts from its caller's r30.
std::optional<Stub> powerpc_stub(const StubSite& site) {
  if (site.at(0) >> 16 != 0x3d60 || site.at(4) >> 16 != 0x816b || site.at(8) != 0x7d6903a6 ||
      site.at(12) != 0x4e800420) {
    return std::nullopt;
  }
  return Stub{((site.at(0) << 16) + static_cast<std::uint64_t>(sign_extend(site.at(4), 2))) & UINT32_MAX, 16};
}

struct StubForm {
  std::uint16_t machine = 0;
  std::optional<Stub> (*decode)(const StubSite&) = nullptr;
  std::uint64_t alignment = 0;
  std::endian order = std::endian::little;
};
constexpr std::array<StubForm, 6> stub_forms{{
    {EM_ARM, arm_stub, 4},
    {EM_AARCH64, arm64_stub, 4},
    {EM_X86_64, x86_stub, 8},
    {EM_386, x86_stub, 8},
    {EM_S390, s390x_stub, 4, std::endian::big},
    {EM_PPC, powerpc_stub, 4, std::endian::big},
}};

std::map<std::uint64_t, std::string_view> slot_names(const ElfFile& program, const DynamicTable& dynamic,
                                                     const std::vector<ElfFunction>& functions) {
  std::map<std::uint64_t, std::string_view> resolvers;
  for (const auto& function : functions) {
    if (!function.is_resolver) continue;
    auto& name = resolvers[function.address + (function.is_thumb ? 1 : 0)];
    if (name.empty() || function.name.size() < name.size()) name = function.name;  // memcpy before __libc_memcpy.
  }
  std::map<std::uint64_t, std::string_view> names;
  const auto add = [&](const ElfRelocation& relocation) {
    if (relocation.symbol != 0) {
      if (const auto symbol = dynamic.symbol(relocation.symbol)) names.emplace(relocation.slot, symbol->name);
      return;
    }
    const TargetReader slot{program.bytes_from(relocation.slot), program.abi()};
    const auto target = relocation.addend ? relocation.addend : slot.unsigned_at(0, program.abi().word_bytes());
    if (const auto resolver = resolvers.find(target.value_or(0)); resolver != resolvers.end()) {
      names.emplace(relocation.slot, resolver->second);
    }
  };
  for (const auto& relocation : dynamic.plt_relocations()) add(relocation);
  if (program.section(".plt.got") || program.section(".iplt")) {
    for (const auto& relocation : dynamic.other_relocations()) add(relocation);
  }
  return names;
}

// PowerPC keeps its stubs in .text, and sstrip leaves no sections to go by.
std::vector<ElfRange> stub_ranges(const ElfFile& program) {
  const auto sections = program.sections();
  auto ranges = program.code();
  if (sections.empty() || program.machine() == EM_PPC) return ranges;
  std::map<std::uint64_t, std::string_view> names;
  for (const auto& section : sections) {
    if (section.is_code && section.size != 0) names.emplace(section.address, section.name);
  }
  std::erase_if(ranges, [&](const ElfRange& range) {
    return !names[range.address].starts_with(".plt") && names[range.address] != ".iplt";
  });
  return ranges;
}

// The program's PLT stubs, each named NAME@plt after the relocation of the slot that its instructions jump through.
// `functions` names the program's own ifuncs, whose relocations have no symbol.
std::vector<ElfFunction> plt_stubs(const ElfFile& program, const std::vector<ElfFunction>& functions) {
  const auto* form = std::ranges::find(stub_forms, program.machine(), &StubForm::machine);
  if (form == stub_forms.end()) return {};
  const DynamicTable dynamic{program};
  const auto names = slot_names(program, dynamic, functions);
  if (names.empty()) return {};

  std::vector<ElfFunction> stubs;
  const TargetAbi abi{program.abi().word_size, form->order};
  const auto got = dynamic.value(DT_PLTGOT);
  for (const auto& range : stub_ranges(program)) {
    for (std::uint64_t at = -range.address % form->alignment; at < range.bytes.size();) {
      const auto address = range.address + at;
      const auto stub = form->decode({{range.bytes.subspan(static_cast<std::size_t>(at)), abi}, address, got});
      const auto name = stub ? names.find(stub->slot) : names.end();
      const bool is_named = name != names.end() && !name->second.empty();
      if (is_named) stubs.push_back({address, stub->size, std::string{name->second} + "@plt"});
      at += is_named ? stub->size : form->alignment;
    }
  }
  return stubs;
}

// A symbol with a size knows better than a label or a stub that lies within it. Those are few, so they are what is
// sorted.
void fill_gaps(std::vector<ElfFunction>& functions, std::vector<ElfFunction> more) {
  struct Neighbours {
    std::uint64_t address = 0;
    std::uint64_t reach = 0;                // Of the functions that start by the address.
    std::uint64_t next_start = UINT64_MAX;  // Of those that start after it.
  };
  std::vector<Neighbours> places;
  places.reserve(more.size());
  for (const auto& function : more) places.push_back({function.address});
  std::ranges::sort(places, {}, &Neighbours::address);
  const auto place_from = [&](std::uint64_t address) {
    return std::ranges::lower_bound(places, address, {}, &Neighbours::address);
  };
  for (const auto& function : functions) {
    const auto end = function.address + function.size;
    if (end <= function.address) continue;
    const auto after = place_from(function.address);
    if (after != places.end()) after->reach = std::max(after->reach, end);
    if (after != places.begin()) after[-1].next_start = std::min(after[-1].next_start, function.address);
  }
  for (std::size_t i = 1, back = places.size() - 1; i < places.size(); ++i, --back) {
    places[i].reach = std::max(places[i].reach, places[i - 1].reach);
    places[back - 1].next_start = std::min(places[back - 1].next_start, places[back].next_start);
  }
  for (auto& function : more) {
    const Neighbours& place = *place_from(function.address);
    if (place.reach > function.address) continue;
    function.size = std::min(function.size, place.next_start - function.address);
    functions.push_back(std::move(function));
  }
}

// On big-endian PowerPC64 a function's symbol is that of its descriptor, which begins with the code's address.
void follow_descriptors(std::vector<ElfFunction>& functions, const ElfFile& program) {
  const auto descriptors = program.machine() == EM_PPC64 ? program.section(".opd") : std::nullopt;
  if (!descriptors) return;
  for (auto& function : functions) {
    if (function.address - descriptors->address >= descriptors->size) continue;
    const auto code = TargetReader{program.bytes_from(function.address), program.abi()}.unsigned_at(0, 8);
    if (code.value_or(0) != 0) function.address = *code;
  }
}

// GNU ld labels PowerPC's stubs, as in "00008000.got2.plt_pic32.puts".
bool rename_if_stub(ElfFunction& label) {
  for (const std::string_view mark : {".plt_pic32.", ".plt_call32.", ".plt_call."}) {
    const auto at = label.name.find(mark);
    if (at == std::string::npos) continue;
    label.name = label.name.substr(at + mark.size()) + "@plt";
    return true;
  }
  return false;
}

// Start-up code such as _start often has a type and no size. It ends at the next symbol only if none was stripped.
std::vector<ElfFunction> trusted_labels(const ElfFile& symtab, const std::vector<ElfFunction>& sized) {
  auto labels = symtab.labels();
  const bool has_locals = std::ranges::any_of(sized, &ElfFunction::is_local) ||
                          std::ranges::any_of(labels, [](const auto& each) { return each.is_local && each.is_typed; });
  std::vector<ElfFunction> trusted;
  for (auto& label : labels) {
    if (rename_if_stub(label) || (label.is_typed && has_locals)) trusted.push_back(std::move(label));
  }
  return trusted;
}

}  // namespace

std::vector<ElfFunction> list_functions(const ElfFile* program, const ElfFile* symtab) {
  std::vector<ElfFunction> functions;
  std::vector<ElfFunction> labels;
  if (symtab != nullptr) {
    functions = symtab->functions();
    labels = trusted_labels(*symtab, functions);
  }
  if (program != nullptr) {
    // MiniDebugInfo leaves out what .dynsym has.
    if (program != symtab) {
      auto exported = program->functions();
      functions.insert(functions.end(), std::move_iterator{exported.begin()}, std::move_iterator{exported.end()});
    }
    follow_descriptors(functions, *program);
    fill_gaps(functions, list_go_functions(*program));
    fill_gaps(functions, plt_stubs(*program, functions));
  }
  fill_gaps(functions, std::move(labels));
  return functions;
}

std::vector<ElfFunction> list_kernel_functions(const ElfFile& vmlinux) {
  auto functions = vmlinux.functions();
  follow_descriptors(functions, vmlinux);
  fill_gaps(functions, vmlinux.labels());
  return functions;
}

}  // namespace sonde
