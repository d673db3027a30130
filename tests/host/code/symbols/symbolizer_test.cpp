#include "host/code/symbols/symbolizer.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "common/base/error.hpp"
#include "host/code/symbols/search_paths.hpp"
#include "tests/host/code/symbols/toolchain.hpp"
#include "tests/host/model/records.hpp"

namespace sonde {
namespace {

// The bytes of "true" and "fake", as the linker takes them.
constexpr const char* true_build = "-Wl,--build-id=0x74727565";
constexpr const char* fake_build = "-Wl,--build-id=0x66616b65";

struct Bench {
  Bench() {
    device.byte_order = std::endian::native;
    std::filesystem::create_directories(root);
  }
  void map(std::string_view path, std::string_view build_id) {
    machine.apply(test::at(1, 10, 10, test::file_map(0x10000, 0x20000, path, ++inode, 1, build_id)));
  }
  // The symbol or the reason.
  std::string name(CpuMode mode, std::uint64_t address, const std::vector<std::string>& sysroots = {}) {
    Symbolizer symbolizer{{sysroots}, machine, device, kernel_symbols};
    const auto named = symbolizer.name(locate(machine, 10, mode, TargetAddress{address}));
    REQUIRE(named.symbol.has_value() != named.reason.has_value());
    file = named.file.value_or("none");
    if (named.search != nullptr) host_build_id = as_text(named.search->host_build_id);
    return std::string{named.symbol ? *named.symbol : describe(*named.reason).name} + (named.unverified() ? "?" : "");
  }
  std::string name_main(const test::BuiltProgram& program, const std::vector<std::string>& sysroots) {
    return name(CpuMode::user, 0x10000 + program.offset_of("main"), sysroots);
  }

  test::ScratchFolder folder;
  std::string root = folder.path() + "/root";
  Machine machine;
  Device device;
  KernelSymbols kernel_symbols;
  std::uint64_t inode = 0;
  std::string file;
  std::string host_build_id;
};

TEST_CASE_METHOD(Bench, "another build at the path is refused, and the true one is found by its ID") {
  const test::BuiltProgram fake{folder, "root/opt/my app/a  b", fake_build};
  map("/opt/my app/a  b (deleted)", "true");
  CHECK(name_main(fake, {root}) == "build_id_differs");
  CHECK(host_build_id == "fake");

  const std::string place = GENERATE(".build-id/74/727565", "usr/lib/debug/.build-id/74/727565.debug");
  const test::BuiltProgram real{folder, "second/" + place, true_build};
  CHECK(name_main(real, {root, folder.path() + "/second"}) == "main");
  CHECK(file == "/opt/my app/a  b");
}

TEST_CASE_METHOD(Bench, "a stripped file takes its names from its debug file") {
  const test::BuiltProgram program{folder, "a", true_build};
  test::output_of("strip -o " + folder.write("root/bin/a", "") + " " + program.path);
  map("/bin/a", "true");
  CHECK(name_main(program, {root}) == "no_symbol");
  test::output_of("objcopy --only-keep-debug " + program.path + " " +
                  folder.write("root/.build-id/74/727565.debug", ""));
  CHECK(name_main(program, {root}) == "main");
}

TEST_CASE_METHOD(Bench, "the host's own file serves only if the build IDs are known and equal") {
  const test::BuiltProgram program{folder, "a", true_build};
  map(program.path, "true");
  CHECK(name_main(program, {}) == "main");
  CHECK(name_main(program, {root}) == "not_found");
  map(program.path, "fake");
  CHECK(name_main(program, {}) == "build_id_differs");
  map(program.path, "");
  CHECK(name_main(program, {}) == "no_build_id");
}

TEST_CASE_METHOD(Bench, "a file with no recorded build ID is unverified, and refused if deleted or foreign") {
  const test::BuiltProgram program{folder, "root/bin/a", ""};
  map("/bin/a (deleted)", "");
  CHECK(name_main(program, {root}) == "deleted");
  map("/program.cpp", "");
  CHECK(name_main(program, {folder.path()}) == "not_elf");
  map("/bin/a", "");
  CHECK(name_main(program, {root}) == "main?");
  device.arch = "mips";
  CHECK(name_main(program, {root}) == "wrong_machine");
}

TEST_CASE_METHOD(Bench, "user code without a file says why it has no name") {
  CHECK(name(CpuMode::user, 0x10000) == "no_map");
  map("//anon", "");
  CHECK(name(CpuMode::user, 0x10000) == "anonymous");
  CHECK(name(CpuMode::guest_user, 0x10000) == "other_mode");
  CHECK_THROWS_AS(name(CpuMode::user, 0, {root + "/absent"}), SetupError);
}

TEST_CASE_METHOD(Bench, "the kernel's init code is named, though it is in no map") {
  kernel_symbols.add(
      "c0008000 T _stext\nc0009000 T _etext\nc0100000 T _sinittext\nc0100040 T start_kernel\nc0100200 T _einittext\n"
      "c0200000 d table\nc0200100 B _end\n");
  machine.apply(test::kernel_map(0xc0008000, 0xc0009000, "[kernel.kallsyms]"));
  CHECK(name(CpuMode::kernel, 0xc0100050) == "start_kernel");
  CHECK(file == "[kernel.kallsyms]");
  CHECK(name(CpuMode::kernel, 0xc0100200) == "outside_kernel");
  CHECK(name(CpuMode::kernel, 0xc0200010) == "outside_kernel");
}

TEST_CASE_METHOD(Bench, "kernel symbols hold only within their map, and only in kernel mode") {
  CHECK(name(CpuMode::kernel, 0xc0008010) == "no_kernel_symbols");
  kernel_symbols.add("c0008000 T start\nc0008100 T last\nbf000010 t probe\t[wifi]\n");
  CHECK(name(CpuMode::kernel, 0xc0008010) == "start");
  CHECK(name(CpuMode::kernel, 0xc0008110) == "outside_kernel");

  machine.apply(test::kernel_map(0xc0008000, 0xc0009000, "[kernel.kallsyms]"));
  machine.apply(test::kernel_map(0xbf000000, 0xbf001000, "[wifi]"));
  machine.apply(test::kernel_map(0xbf002000, 0xbf003000, "[late]"));
  machine.apply(test::at(1, 10, 10, test::bare_map(0xffff0000, 0xffff1000, "[vectors]")));
  CHECK(name(CpuMode::kernel, 0xc0008110) == "last");
  CHECK(name(CpuMode::kernel, 0xc0009000) == "outside_kernel");
  CHECK(name(CpuMode::kernel, 0xbf002010) == "outside_kernel");
  CHECK(name(CpuMode::kernel, 0xbf000020) == "probe");
  CHECK(file == "[wifi]");
  CHECK(name(CpuMode::user, 0xc0008010) == "no_map");
  CHECK(name(CpuMode::user, 0xffff0fc4) == "__kuser_cmpxchg");
  CHECK(name(CpuMode::user, 0xffff0100) == "no_file");
  CHECK(file == "[vectors]");
}

TEST_CASE_METHOD(Bench, "an image in the recording names its code, even if it comes late") {
  const test::BuiltProgram program{folder, "a", true_build};
  map("[vdso]", "true");
  Symbolizer symbolizer{{{root}}, machine, device, kernel_symbols};
  const auto location = locate(machine, 10, CpuMode::user, TargetAddress{0x10000 + program.offset_of("main")});
  CHECK(symbolizer.name(location).reason == UnknownReason::no_file);
  device.images.push_back({machine.files().at(*location.file).build_id, test::read_bytes(program.path)});
  CHECK(symbolizer.name(location).symbol == "main");
}

TEST_CASE_METHOD(Bench, "the unwinder is given the code and the DWARF of the build that ran, and of no other") {
  const test::BuiltProgram fake{folder, "root/bin/a", std::string{"-g "} + fake_build};
  const test::BuiltProgram real{folder, "a", std::string{"-g "} + true_build};
  map("/bin/a", "true");
  const auto found = [&] { return FileSearch{{root}, device}.find(machine.files().at(machine.last_mapping().file)); };
  CHECK((!found().program && !found().debug));
  test::output_of("objcopy --only-keep-debug " + real.path + " " + folder.write("root/bin/.debug/a", ""));
  CHECK((!found().program && found().debug));
  test::output_of("strip -o " + fake.path + " " + real.path);
  const FoundFile both = found();
  CHECK((both.program && both.debug && both.program != both.debug));
}

TEST_CASE_METHOD(Bench, "kallsyms places a function of a module, whose file gives its lines") {
  const auto source = folder.write("wifi.c", "int first(void) { return 1; }\nint probe(void) { return 2; }\n");
  test::output_of("gcc -g -r -ffunction-sections " + source + " " + true_build + " -o " +
                  folder.write("root/lib/modules/6.1/wifi.ko", ""));
  auto record = test::kernel_map(0xbf000000, 0xbf001000, "[wifi]");
  std::get<MapAdded>(record.body).build_id = as_bytes("true");
  machine.apply(record);
  kernel_symbols.add("bf000200 t probe\t[wifi]\n");
  Symbolizer symbolizer{{{root}}, machine, device, kernel_symbols};
  const auto frames = symbolizer.source(locate(machine, 10, CpuMode::kernel, TargetAddress{0xbf000204}));
  REQUIRE(frames.size() == 1);
  CHECK(frames[0].function == "probe");
  CHECK(frames[0].file == source);
  CHECK(frames[0].line == 2U);
}

TEST_CASE_METHOD(Bench, "no path or link leaves a sysroot") {
  const auto outside = folder.write("file", "outside");
  folder.write("root/file", "inside");
  folder.write("root/usr/lib/real", "library");
  std::filesystem::create_symlink("/usr/lib", root + "/lib");
  std::filesystem::create_symlink("real", root + "/usr/lib/alias");
  std::filesystem::create_symlink("../file", root + "/up");
  std::filesystem::create_symlink(outside, root + "/absolute");
  std::filesystem::create_symlink("loop", root + "/loop");
  REQUIRE(::mkfifo((root + "/fifo").c_str(), 0600) == 0);
  const auto content = [&](std::string_view path) {
    const File opened = open_inside(root, path);
    return opened ? opened.read_to_end().value() : "refused";
  };
  CHECK(content("/lib/alias") == "library");
  CHECK(content("/../file") == "inside");
  CHECK(content("/lib/../../../file") == "inside");
  CHECK(content("/up") == "inside");
  for (const char* path : {"/absolute", "/loop", "/fifo", "/usr", "/absent", ""}) CHECK(content(path) == "refused");
}

}  // namespace
}  // namespace sonde
