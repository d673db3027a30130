#include <fcntl.h>
#include <pthread.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>

#include <catch2/catch.hpp>

#include "daemon/sources/clock.hpp"
#include "daemon/sources/cpu_list.hpp"
#include "daemon/sources/elf_build_id.hpp"
#include "daemon/sources/kallsyms/kernel_image.hpp"
#include "daemon/sources/proc/jit_process.hpp"
#include "daemon/sources/proc/proc_scan.hpp"
#include "daemon/sources/same_file.hpp"
#include "daemon/sources/task_list.hpp"
#include "tests/support/support.hpp"

namespace sonde {
namespace {

// The least of an ELF file that holds a build ID, after a note of another type.
Bytes elf_with_id(std::string_view id, TargetAbi abi = {WordSize::bits64, std::endian::little}) {
  const bool wide = abi.word_size == WordSize::bits64;
  Bytes file{0x7f, 'E', 'L', 'F'};
  const auto put_at = [&](std::size_t offset, std::uint64_t value, std::size_t width) {
    file.resize(offset);
    append_unsigned(file, value, width, abi.byte_order);
  };
  put_at(4, wide ? 2 : 1, 1);
  put_at(5, abi.byte_order == std::endian::big ? 2 : 1, 1);
  put_at(wide ? 32 : 28, 64, abi.word_bytes());              // e_phoff
  put_at(wide ? 56 : 44, 1, 2);                              // e_phnum
  put_at(64, 4, 4);                                          // PT_NOTE
  put_at(wide ? 72 : 68, 128, abi.word_bytes());             // p_offset
  put_at(wide ? 96 : 80, 36 + id.size(), abi.word_bytes());  // p_filesz
  const auto put_note = [&](std::size_t offset, std::uint32_t type, std::string_view body) {
    put_at(offset, 4, 4);
    put_at(offset + 4, body.size(), 4);
    put_at(offset + 8, type, 4);
    append(file, Bytes{'G', 'N', 'U', 0});
    append(file, as_bytes(body));
  };
  put_note(128, 1, "abc");
  put_note(148, 3, id);
  return file;
}

Bytes id_in_memory(ByteView file) {
  return elf_build_id([&](std::uint64_t offset, std::size_t size) {
    const auto rest = file.subspan(std::min<std::size_t>(offset, file.size()));
    return Bytes{rest.data(), rest.data() + std::min(size, rest.size())};
  });
}

// A file as the kernel would describe its map, at an address where nothing is mapped.
wire::Mapping mapping_of(const std::string& path) {
  struct stat status {};
  REQUIRE(::stat(path.c_str(), &status) == 0);
  wire::Mapping map;
  map.major = major(status.st_dev);
  map.minor = minor(status.st_dev);
  map.inode = status.st_ino;
  map.path = path;
  return map;
}

std::string own_program() { return "/proc/" + std::to_string(::getpid()) + "/exe"; }

TEST_CASE("a line of maps gives every field") {
  const auto map =
      parse_maps_line("ffff8a000000-ffff8a021000 r-xs 123456789000 103:1a 5000000000      /opt/a  b.so (deleted)")
          .value();
  CHECK(map.start == 0xffff8a000000);
  CHECK(map.end == 0xffff8a021000);
  CHECK(map.protection == 5);
  CHECK(map.shared);
  CHECK(map.offset == 0x123456789000);
  CHECK(map.major == 0x103);
  CHECK(map.minor == 0x1a);
  CHECK(map.inode == 5'000'000'000);
  CHECK(map.generation == 0);
  CHECK_FALSE(map.generation_known);
  CHECK(map.path == "/opt/a  b.so (deleted)");

  CHECK(parse_maps_line("b6f00000-b6f01000 rw-p 00000000 00:00 0 ").value().path.empty());
  CHECK(parse_maps_line("b6f00000-b6f01000 rw-p 00000000 08:01 9   /ends in a space ").value().path ==
        "/ends in a space ");
  CHECK_FALSE(parse_maps_line("b6f00000-b6f01000 rw-p 00000000 00:00"));
  CHECK_FALSE(parse_maps_line(""));
}

TEST_CASE("modules are maps, unless their addresses are hidden") {
  const auto maps = parse_modules(
      "xfs 8192 2 ext4,x, Live 0xbf004000 (OE)\n"
      "hidden 4096 0 - Live 0x0000000000000000\n"
      "loop 4096 - - Loading 0xffff800001230000\n");
  REQUIRE(maps.size() == 2);
  CHECK(maps[0].map.path == "[xfs]");
  CHECK(maps[0].map.start == 0xbf004000);
  CHECK(maps[0].map.end == 0xbf006000);
  CHECK_FALSE(maps[0].is_loading);
  CHECK(maps[1].map.start == 0xffff800001230000);
  CHECK(maps[1].is_loading);
}

TEST_CASE("a module's map ends where the next begins, whatever its size") {
  const auto maps = parse_modules("big 65536 0 - Live 0xbf000000\nnext 4096 0 - Live 0xbf003000\n");
  CHECK(maps.at(0).map.end == 0xbf003000);
  CHECK(maps.at(1).map.end == 0xbf004000);
}

TEST_CASE("a list of CPUs may have holes") {
  CHECK(parse_cpu_list("0-2,5,7-8\n") == std::vector<std::uint32_t>{0, 1, 2, 5, 7, 8});
  CHECK(parse_cpu_list("\n").empty());
}

TEST_CASE("a long file is read in whole lines") {
  const test::ScratchFolder folder;
  const auto long_line = std::string(10'000, 'a') + '\n';
  LineReader reader{folder.write("lines", long_line + "last")};
  CHECK(reader.next_lines(100) == long_line);
  CHECK(reader.next_lines(100) == "last");
  CHECK(reader.next_lines(100).empty());
}

TEST_CASE("a build ID is found in every class of ELF file, and never in part") {
  const auto file = elf_with_id(
      "12345678", {GENERATE(WordSize::bits32, WordSize::bits64), GENERATE(std::endian::little, std::endian::big)});
  CHECK(as_text(id_in_memory(file)) == "12345678");
  for (std::size_t size = 0; size < file.size(); ++size) REQUIRE(id_in_memory(ByteView{file}.first(size)).empty());
}

TEST_CASE("a real program's build ID is the one that readelf prints") {
  const test::ScratchFolder folder;
  const auto notes = folder.path() + "/notes";
  REQUIRE(std::system(("LC_ALL=C readelf -n " + own_program() + " > " + notes).c_str()) == 0);
  const auto id = to_hex(id_in_memory(test::read_bytes(own_program())));
  CHECK_THAT(read_file(notes).value(), Catch::Contains("Build ID: " + id + "\n"));
}

TEST_CASE("a build ID is found in a section that no PT_NOTE covers, as in a Go program") {
  const test::ScratchFolder folder;
  const auto note = folder.write("note", {"\4\0\0\0\4\0\0\0\3\0\0\0GNU\0went", 20});
  const auto program = folder.path() + "/program";
  const auto link = "echo 'int main() {}' | gcc -x c - -Wl,--build-id=none -o " + program;
  REQUIRE(std::system(link.c_str()) == 0);
  CHECK(id_in_memory(test::read_bytes(program)).empty());
  REQUIRE(std::system(("objcopy --add-section .note.gnu.build-id=" + note + " " + program).c_str()) == 0);
  CHECK(as_text(id_in_memory(test::read_bytes(program))) == "went");
}

TEST_CASE("a file that took another's name or inode never lends it its build ID") {
  const test::ScratchFolder folder;
  const auto path = folder.write("lib.so", as_text(elf_with_id("old!")));
  const auto map = mapping_of(path);
  const auto mapped_ns = now_ns();
  BuildIds ids;
  CHECK(as_text(ids.find(::getpid(), map, mapped_ns)) == "old!");

  SECTION("the name") {
    REQUIRE(std::rename(folder.write("new.so", as_text(elf_with_id("new!"))).c_str(), path.c_str()) == 0);
    CHECK(ids.find(::getpid(), map, mapped_ns).empty());
  }
  SECTION("the inode") {
    // Files are dated by the coarse clock.
    for (const auto mapped = wall_ns(); clock_ns(CLOCK_REALTIME_COARSE) < mapped + 100'000'000;) ::usleep(1000);
    folder.write("lib.so", as_text(elf_with_id("new!")));
    CHECK(ids.find(::getpid(), map, mapped_ns).empty());
  }
  CHECK(as_text(ids.find(::getpid(), mapping_of(path), now_ns())) == "new!");
}

TEST_CASE("deleted files are held up to a bound, and the oldest go first") {
  constexpr std::uint64_t second = 1'000'000'000;
  constexpr auto half = KeptFiles::most_deleted_bytes / 2;
  const test::ScratchFolder folder;
  KeptFiles files;
  const auto remove = [&](int id) { REQUIRE(::unlink((folder.path() + "/" + std::to_string(id)).c_str()) == 0); };
  const auto create = [&](int id, std::uint64_t size) {
    File file = File::open(folder.write(std::to_string(id), ""), O_RDWR);
    REQUIRE(::ftruncate(file.descriptor(), static_cast<off_t>(size)) == 0);
    return file;
  };
  const auto held = [&] {
    std::string ids;
    for (std::uint8_t id = 1; id <= 5; ++id) ids += files.has(Bytes(20, id)) ? std::to_string(id) : "";
    return ids;
  };
  for (const int id : {4, 3, 2, 1}) files.keep(Bytes(20, static_cast<std::uint8_t>(id)), create(id, half));
  for (const int id : {1, 2, 3}) remove(id);
  files.drop_deleted_if_due(10 * second);
  files.drop_deleted_if_due(10 * second + second / 2);
  CHECK(held() == "1234");
  files.drop_deleted_if_due(11 * second);
  CHECK(held() == "124");
  CHECK(files.find(Bytes(20, 3))->was_dropped());

  remove(4);
  files.drop_deleted_if_due(40 * second);
  CHECK(held() == "124");
  files.drop_deleted_if_due(41 * second);
  CHECK(held() == "12");

  File huge = create(5, 2 * half + 1);
  remove(5);
  files.keep(Bytes(20, 5), std::move(huge));
  CHECK(held() == "12");
  files.keep(Bytes(20, 3), create(3, half));
  CHECK(held() == "123");

  // A descriptor's link stands in for a mapping's, which only root may follow.
  File running = create(5, 2 * half + 1);
  const auto link = "/proc/self/fd/" + std::to_string(running.descriptor());
  File copy = File::open(link, O_RDONLY);
  remove(5);
  files.keep(Bytes(20, 5), std::move(copy), link);
  CHECK(held() == "1235");
  running = {};
  files.drop_deleted();
  CHECK(held() == "123");
}

TEST_CASE("what has taken a file's place is not opened") {
  const test::ScratchFolder folder;
  const auto path = folder.write("file", "text");
  struct stat status {};
  REQUIRE(::stat(path.c_str(), &status) == 0);
  CHECK(open_same_file(path, status).read_to_end() == "text");
  CHECK_FALSE(open_same_file(folder.write("other", "text"), status));
  REQUIRE(::unlink(path.c_str()) == 0);
  REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
  REQUIRE(::stat(path.c_str(), &status) == 0);
  CHECK_FALSE(open_same_file(path, status));
}

TEST_CASE("a JIT map from before a step of the clock counts if its process holds it open") {
  JitProcess holding{::getpid(), now_ns(), 0};
  JitProcess closed{::getpid(), now_ns(), 0};
  File map = File::open(holding.path(), O_WRONLY | O_CREAT | O_EXCL);
  const std::array<timespec, 2> times{{{86400, 0}, {86400, 0}}};
  CHECK(::futimens(map.descriptor(), times.data()) == 0);
  holding.look();
  CHECK(holding.file());
  map = {};
  holding = JitProcess{::getpid(), now_ns(), 0};  // Its descriptor is this process's too.
  closed.look();
  ::unlink(closed.path().c_str());
  CHECK_FALSE(closed.file());
  CHECK_THAT(std::string{closed.refusal()}, Catch::Contains("the clock has been stepped"));
}

TEST_CASE("a scan names every thread of a running process, and gives its code once") {
  std::promise<void> finish;
  const auto finished = finish.get_future().share();
  std::vector<std::thread> threads;
  for (const auto* name : {"one", "two) S 1", "three\n"}) {
    ::pthread_setname_np(threads.emplace_back([finished] { finished.wait(); }).native_handle(), name);
  }
  BuildIds ids;
  ProcScan scan{ids};
  std::vector<std::string> names;
  std::vector<wire::Mapping> maps;
  int replacements = 0;
  while (const auto part = scan.next()) {
    for (const auto& process : part->processes) {
      if (process.pid != ::getpid()) continue;
      replacements += process.replaces_maps ? 1 : 0;
      for (const auto& thread : process.threads) names.push_back(thread.name);
      maps.insert(maps.end(), process.maps.begin(), process.maps.end());
    }
  }
  finish.set_value();
  for (auto& thread : threads) thread.join();

  CHECK_THAT(names, Catch::UnorderedEquals<std::string>({"tests_daemon_so", "one", "two) S 1", "three\n"}));
  CHECK(replacements == 1);
  const auto holds_this_code = [](const wire::Mapping& map) {
    const auto address = reinterpret_cast<std::uintptr_t>(&own_program);
    return map.start <= address && address < map.end;
  };
  REQUIRE(std::ranges::count_if(maps, holds_this_code) == 1);
  const auto code = *std::ranges::find_if(maps, holds_this_code);
  CHECK(code.path.ends_with("/tests_daemon_sources"));
  CHECK(code.inode == mapping_of(own_program()).inode);
  CHECK(code.build_id == id_in_memory(test::read_bytes(own_program())));
  CHECK(std::ranges::none_of(maps, [](const auto& map) { return map.path == "[stack]"; }));
}

}  // namespace
}  // namespace sonde
