#include <elf.h>
#include <fcntl.h>

#include "host/code/symbols/source_index.hpp"
#include "host/code/symbols/symbol_table.hpp"
#include "host/code/symbols/unit_ranges.hpp"
#include "tests/host/code/symbols/toolchain.hpp"

namespace sonde {
namespace {

ElfFile open_elf(const std::string& path) { return ElfFile::open(File::open(path, O_RDONLY)).value(); }

SymbolTable table_of(const std::string& path) {
  const auto elf = open_elf(path);
  return {elf.segments(), elf.functions()};
}

std::string function_name(SymbolTable& table, std::uint64_t file_offset) {
  const auto address = table.address_of(file_offset);
  const auto function = address ? table.function_at(*address) : std::nullopt;
  return function ? std::string{function->name} : "none";
}

TEST_CASE("functions begin and end where binutils says, on every ABI", "[optional]") {
  const auto target = GENERATE(table<std::string, std::string>({{"", ""},
                                                                {"arm-linux-gnueabihf-", "-mthumb"},
                                                                {"arm-linux-gnueabihf-", "-marm"},
                                                                {"aarch64-linux-gnu-", ""},
                                                                {"s390x-linux-gnu-", ""},
                                                                {"powerpc-linux-gnu-", ""}}));
  const auto& prefix = std::get<0>(target);
  if (!test::has_toolchain(prefix)) return;
  INFO(prefix << std::get<1>(target));
  const test::ScratchFolder folder;
  const test::BuiltProgram program{folder, "a", std::get<1>(target) + " -Wl,--build-id=0x0123456789abcdef", prefix};
  test::output_of(prefix + "objcopy --only-keep-debug " + program.path + " " + program.path + ".debug");

  for (const auto& path : {program.path, program.path + ".debug"}) {
    INFO(path);
    CHECK(to_hex(open_elf(path).build_id()) == "0123456789abcdef");
    auto symbols = table_of(path);
    const auto spin = program.offset_of("_ZN5space4spinEi");
    CHECK(function_name(symbols, spin) == "space::spin(int)");
    CHECK(function_name(symbols, spin + program.size_of("_ZN5space4spinEi") - 1) == "space::spin(int)");
    CHECK(function_name(symbols, program.offset_of("_ZL5quieti")) == "quiet(int)");
    CHECK(function_name(symbols, program.offset_of("main") + program.size_of("main")) == "none");
  }
}

TEST_CASE("a stripped libc names its exported functions", "[optional]") {
  const auto target = GENERATE(table<std::string, std::string>(
      {{"armhf", "/lib/arm-linux-gnueabihf/libc.so.6"}, {"s390x", "/lib/s390x-linux-gnu/libc.so.6"}}));
  const auto archive = test::shared_path("fixtures/" + std::get<0>(target) + "-stacks-sysroot.tar.zst");
  if (!archive) return;
  const test::ScratchFolder folder;
  test::output_of("tar -C " + folder.path() + " -xf " + folder.write("a.tar", as_text(test::read_bytes(*archive))));
  const auto libc = folder.path() + std::get<1>(target);

  CHECK_THAT(test::output_of("readelf -n " + libc), Catch::Contains("ID: " + to_hex(open_elf(libc).build_id()) + "\n"));
  auto symbols = table_of(libc);
  for (const std::string name : {"qsort_r", "malloc", "read"}) {
    const auto address = test::hex_column("readelf -W --dyn-syms " + libc, " " + name + "@@", 2) & ~std::uint64_t{1};
    CHECK(symbols.function_at(address).value().name == name);
    CHECK(symbols.function_at(address + 6).value().offset == 6);
  }
}

TEST_CASE("DWARF that was first opened in part can then be opened whole") {
  const test::ScratchFolder folder;
  const std::string packing = GENERATE("none", "zlib", "zlib-gnu");
  const std::string tools = GENERATE("arm-linux-gnueabihf-", "s390x-linux-gnu-");
  const test::BuiltProgram program{folder, "a", "-g -Wl,--compress-debug-sections=" + packing, tools};
  const auto elf = open_elf(program.path);
  const auto address = table_of(program.path).address_of(program.offset_of("main")).value();
  const auto frame_with = [&](DwarfParts parts) {
    SourceIndex index{elf, parts};
    const auto frames = index.frames_at(address, std::nullopt);
    return frames.empty() ? "" : std::string{frames[0].function} + ":" + std::to_string(frames[0].line.value_or(0));
  };
  CHECK(frame_with(DwarfParts::call_frames).empty());
  CHECK(frame_with(DwarfParts::functions) == "main:0");
  CHECK(frame_with(DwarfParts::all) == "main:4");
  CHECK(elf.dwarf(DwarfParts::lines) == elf.dwarf());
}

TEST_CASE("the ranges of units are read past an empty entry, and not at all if they are damaged") {
  const auto order = GENERATE(std::endian::little, std::endian::big);
  Bytes bytes;
  const auto put = [&](std::size_t width, std::initializer_list<std::uint64_t> values) {
    for (const auto value : values) append_unsigned(bytes, value, width, order);
  };
  put(4, {44});
  put(2, {2});
  put(4, {0x90});
  put(1, {4, 0, 0, 0, 0, 0});
  put(4, {0x100, 0x10, 0, 0, 0x200, 0x20, 0, 0});
  put(4, {UINT32_MAX});  // The 64-bit form.
  put(8, {52});
  put(2, {2});
  put(8, {0x30});
  put(1, {8, 0});
  put(8, {0, 0x1'0000'0000, 0x40, 0, 0});

  std::vector<std::uint64_t> read;
  for (const auto& [unit, start, end] : read_unit_ranges(bytes, order)) read.insert(read.end(), {unit, start, end});
  CHECK(read == std::vector<std::uint64_t>{0x30, 0x1'0000'0000, 0x1'0000'0040, 0x90, 0x100, 0x110, 0x90, 0x200, 0x220});
  bytes.pop_back();
  CHECK(read_unit_ranges(bytes, order).empty());
}

TEST_CASE("a symbol covers only its own size, and the innermost wins") {
  SymbolTable symbols{{{0, 0x1000, 0}}, {{0x100, 0x100, "outer"}, {0x120, 0x10, "f"}, {0x300, 4, "last"}}};
  CHECK(function_name(symbols, 0x12f) == "f");
  CHECK(function_name(symbols, 0x130) == "outer");
  CHECK(function_name(symbols, 0x200) == "none");
  CHECK(function_name(symbols, 0xff) == "none");
}

TEST_CASE("without section headers, code begins after the loader's tables and ends before the unwinder's") {
  const test::ScratchFolder folder;
  const auto path = folder.path() + "/a.so";
  test::output_of("arm-linux-gnueabihf-gcc -shared -fPIC -funwind-tables -o " + path + " " +
                  folder.write("a.c", "int rand(void); int f(void) { return rand() + 1; }"));
  const auto start_of = [&](const std::string& section) {
    return test::hex_column("arm-linux-gnueabihf-objdump -h " + path, " ." + section + " ", 4);
  };
  Bytes image = test::read_bytes(path);
  std::fill_n(&image[offsetof(Elf32_Ehdr, e_shoff)], 4, 0);
  std::fill_n(&image[offsetof(Elf32_Ehdr, e_shnum)], 4, 0);
  const auto elf = ElfFile::open(image).value();
  const auto code = elf.code();
  REQUIRE(code.size() == 1);
  CHECK(code[0].address == start_of("init"));
  CHECK(code[0].address + code[0].bytes.size() == start_of("ARM.exidx"));
}

TEST_CASE("an ELF file that is cut short gives no functions") {
  const test::ScratchFolder folder;
  const auto bytes = read_file(test::BuiltProgram{folder, "a", ""}.path).value();
  int opened = 0;
  for (std::size_t size = 0; size < bytes.size() / 2; size += 61) {
    const auto elf = ElfFile::open(File::open(folder.write("cut", bytes.substr(0, size)), O_RDONLY));
    if (!elf) continue;
    ++opened;
    CHECK(elf->functions().empty());
    CHECK(elf->build_id().size() <= 20);
    CHECK(elf->segments().size() <= 4);
  }
  CHECK(opened > 0);
}

}  // namespace
}  // namespace sonde
