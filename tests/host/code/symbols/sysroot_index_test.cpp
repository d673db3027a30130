#include "host/code/symbols/sysroot_index.hpp"

#include <filesystem>

#include "host/code/symbols/symbolizer.hpp"
#include "tests/host/code/symbols/toolchain.hpp"
#include "tests/host/model/records.hpp"

namespace sonde {
namespace {

struct Tree {
  void copy_to(const std::string& path) const { folder.write("root/" + path, read_file(program.path).value()); }
  std::vector<std::string> found(WalkLimits limits) {
    const SysrootIndex index{root, limits};
    gaps = join(index.gaps(), "\n");
    std::vector<std::string> paths;
    for (const HostPlace& place : index.with_build_id({'t', 'r', 'u', 'e'})) paths.push_back(place.path);
    return paths;
  }

  test::ScratchFolder folder;
  test::BuiltProgram program{folder, "a", "-g -Wl,--build-id=0x74727565"};
  std::string root = folder.path() + "/root";
  std::string gaps;
};

TEST_CASE_METHOD(Tree, "a walk's limits cost the deepest files and those named as sources, and it opens a file once") {
  for (const char* path : {"a.c", "b.c", "c", "deep/d"}) copy_to(path);
  std::filesystem::create_hard_link(root + "/c", root + "/deep/same");
  CHECK(found({.names = 6}) == std::vector<std::string>{"/a.c", "/b.c", "/c", "/deep/d"});
  CHECK(gaps.empty());
  CHECK(found({.unlikely_files = 1}) == std::vector<std::string>{"/a.c", "/c", "/deep/d"});
  CHECK(found({.names = 4}) == std::vector<std::string>{"/a.c", "/b.c", "/c"});
  CHECK_THAT(gaps, Catch::StartsWith("only its first 4 files were searched"));
}

TEST_CASE_METHOD(Tree, "a sysroot is walked only when the usual places fail, and once for all who share the options") {
  Machine machine;
  const Device device;
  const KernelSymbols kernel_symbols;
  machine.apply(test::at(1, 10, 10, test::file_map(0x10000, 0x20000, "/bin/a", 1, 1, "true")));
  const auto main = locate(machine, 10, CpuMode::user, TargetAddress{0x10000 + program.offset_of("main")});
  const auto is_named = [&](const SymbolOptions& options) {
    return Symbolizer{options, machine, device, kernel_symbols}.name(main).symbol == "main";
  };
  const SymbolOptions options{{root}};
  copy_to("bin/a");
  CHECK(is_named(options));
  std::filesystem::rename(root + "/bin/a", root + "/first");
  CHECK(is_named(options));  // An earlier walk would not have seen it.
  std::filesystem::rename(root + "/first", root + "/second");
  CHECK_FALSE(is_named(options));
  CHECK(is_named(SymbolOptions{{root}}));
}

}  // namespace
}  // namespace sonde
