// Input: an ELF file, with its code and its DWARF.
#include <cstdlib>

#include "host/code/listing/lister.hpp"
#include "host/code/types/data_typer.hpp"

namespace {

using namespace sonde;

void check(const isa::Item& item, const std::optional<DataAccess>& access) {
  if (!access) return;
  const bool has_one_answer = (access->type != nullptr) != access->reason.has_value();
  if (item.kind != isa::Item::Kind::instruction || !has_one_answer || !(access->loads || access->stores)) std::abort();
  if (access->type != nullptr && access->type->kind == DataType::Kind::array) std::abort();
}

}  // namespace

// libdw makes room for any register number that a table names, up to 2 GiB, and copes if that is refused.
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1:max_allocation_size_mb=64"; }

// libelf 0.188 does not free the section names that elf_strptr has read from some damaged files.
extern "C" const char* __lsan_default_suppressions() { return "leak:libelf.so"; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto program = ElfFile::open(Bytes{data, data + size});
  const auto lister = program ? Lister::of(*program, &*program) : nullptr;
  if (!lister) return 0;
  DataTyper typer{*program, &*program};
  auto functions = program->functions();
  functions.resize(std::min<std::size_t>(functions.size(), 8));
  for (const auto& function : functions) {
    const auto listing = lister->list(function);
    const auto accesses = typer.accesses_in(listing);
    if (accesses.size() != listing.items.size()) std::abort();
    for (std::size_t item = 0; item < accesses.size(); ++item) check(listing.items[item], accesses[item]);
  }
  return 0;
}
