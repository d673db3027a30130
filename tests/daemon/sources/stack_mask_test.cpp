#include "daemon/sources/perf/stack_mask.hpp"

#include <linux/perf_event.h>

#include <catch2/catch.hpp>

#include "tests/support/support.hpp"

namespace sonde {
namespace {

// Plays the task rings and /proc. A sample's code is asked for with has_code().
class TaskScene : private Sink {
 public:
  void list(std::int32_t pid, std::string_view lines) const { proc_.write(std::to_string(pid) + "/maps", lines); }
  void round() { maps.drain(*this, 0); }
  void begin() {
    for (int i = 0; i < 4; ++i) round();
  }

  void map(std::uint64_t time_ns, std::uint32_t pid, std::uint64_t start, std::string path = "/lib.so") {
    Bytes body = ids({pid, pid});
    for (const std::uint64_t word : {start, std::uint64_t{0x1000}}) append_unsigned(body, word, 8, order);
    body.resize(body.size() + 40);
    path.resize(16);
    append(body, as_bytes(path));
    write(PERF_RECORD_MMAP2, 0, body, time_ns);
  }
  void fork(std::uint64_t time_ns, std::uint32_t pid, std::uint32_t parent) {
    write(PERF_RECORD_FORK, 0, ids({pid, parent, pid, parent, 0, 0}), time_ns);
  }
  void exec(std::uint64_t time_ns, std::uint32_t pid) {
    write(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, ids({pid, pid, 0, 0}), time_ns);
  }
  void exit(std::uint64_t time_ns, std::uint32_t pid, std::uint32_t tid) {
    write(PERF_RECORD_EXIT, 0, ids({pid, 1, tid, 1, 0, 0}), time_ns);
  }
  bool has_code(std::uint64_t time_ns, std::int32_t pid, std::uint64_t address) {
    return maps.code_of(pid, pid, time_ns).named.contain(address);
  }

 private:
  static constexpr auto order = std::endian::native;
  static Bytes ids(std::initializer_list<std::uint32_t> numbers) {
    Bytes bytes;
    for (const auto number : numbers) append_unsigned(bytes, number, 4, order);
    return bytes;
  }
  void write(std::uint32_t type, std::uint16_t misc, const Bytes& body, std::uint64_t time_ns) {
    Bytes record = ids({type});
    append_unsigned(record, misc, 2, order);
    append_unsigned(record, 8 + body.size() + 16, 2, order);
    append(record, body);
    for (const auto word : {std::uint64_t{0}, time_ns}) append_unsigned(record, word, 8, order);
    maps.note(record);
  }

  std::span<std::uint8_t> reserve(const wire::Stream&, std::size_t) override { return {}; }
  void commit(std::size_t) override {}
  void add_block(const wire::Stream&, ByteView, ByteView) override {}
  void count_held(std::size_t) override {}
  void lose(const wire::Loss&) override {}
  void tell(const std::string&) override {}

  test::ScratchFolder proc_;

 protected:
  CodeMaps maps{proc_.path()};
};

constexpr std::string_view shell_maps =
    "00010000-00011000 r-xp 00000000 08:01 5 /bin/sh\n"
    "00011000-00012000 rw-p 00001000 08:01 5 /bin/sh\n"
    "00020000-00021000 rwxp 00000000 00:00 0 \n";

TEST_CASE_METHOD(TaskScene, "a sample gets the code that its process had at its time, in any order of the rings") {
  list(10, shell_maps);
  begin();
  list(10, "");  // It has gone before any of its samples is drained.
  map(40, 11, 0x50000);
  map(41, 11, 0x60000, "//anon");
  exit(50, 11, 11);
  exec(30, 11);
  round();
  fork(20, 11, 10);
  round();
  CHECK(has_code(45, 11, 0x50fff));
  CHECK_FALSE(has_code(45, 11, 0x51000));
  CHECK_FALSE(has_code(45, 11, 0x10000));
  CHECK_FALSE(has_code(45, 11, 0x60000));
  CHECK(maps.code_of(11, 11, 45).anonymous.contain(0x60000));
  CHECK(has_code(25, 11, 0x10000));
  CHECK_FALSE(has_code(25, 11, 0x11000));
  CHECK_FALSE(has_code(25, 11, 0x20000));
  CHECK_FALSE(has_code(45, 10, 0x50000));

  begin();
  CHECK_FALSE(has_code(45, 11, 0x50000));
  fork(60, 11, 10);
  exit(61, 11, 12);  // Only a thread.
  begin();
  CHECK(has_code(70, 11, 0x10000));
}

TEST_CASE_METHOD(TaskScene, "/proc repairs lost task records, and tells of threads that outlive their leader") {
  begin();
  exec(10, 10);
  list(10, shell_maps);
  CHECK_FALSE(has_code(20, 10, 0x10000));
  SECTION("a loss") {
    maps.note_gap();
    CHECK(has_code(30, 10, 0x10000));
  }
  SECTION("a loss that is drained before the exec") {
    maps.note_gap();
    exec(21, 10);
    round();
    round();
    CHECK(has_code(30, 10, 0x10000));
  }
  SECTION("the leader's exit") {
    exit(25, 10, 10);
    begin();
    CHECK(has_code(30, 10, 0x10000));
  }
}

TEST_CASE_METHOD(TaskScene, "the code maps stay within their memory, and what was dropped is read again") {
  list(10, shell_maps);
  begin();
  std::uint64_t time_ns = 0;
  std::size_t most = 0;
  for (std::uint32_t pid = 100; pid < 400; ++pid) {
    exec(++time_ns, pid);
    for (std::uint64_t i = 1; i < (pid % 100 == 0 ? 5000 : 60); ++i) {
      for (const char* path : {"/lib.so", "//anon"}) map(++time_ns, pid, i * 0x2000, path);
      most = std::max(most, maps.memory());
    }
  }
  CHECK(most <= CodeMaps::most_memory);
  CHECK(most > CodeMaps::most_memory / 2);
  CHECK(has_code(time_ns, 399, 0x2000));
  CHECK(has_code(time_ns, 10, 0x10000));
}

struct MaskScene {
  MaskScene(std::string_view arch, std::uint64_t sp, std::uint64_t code_start) : set{user_registers_of(arch)} {
    registers.resize(8 * static_cast<std::size_t>(std::popcount(set.mask)));
    put(set.stack_pointer, sp);
    code.named.add({code_start, code_start + 0x1000});
    code.anonymous.add({0x6000'0000, 0x7000'0000});
  }
  void put(unsigned number, std::uint64_t value) { std::memcpy(&registers[set.offset_of(number)], &value, 8); }
  StackMask mask(WordSize word_size) const { return {set, registers, word_size, code}; }

  RegisterSet set;
  Bytes registers;
  ProcessCode code;
};

TEST_CASE("address ranges hold what was added, however long, and nothing that only shares its low bits") {
  AddressRanges ranges;
  CHECK_FALSE(ranges.contain(0));
  ranges.add({0x0100'f000, 0x0102'1000});
  for (const auto address : {0x0100'f000U, 0x0101'8000U, 0x0102'0fffU}) CHECK(ranges.contain(address));
  for (const auto address : {0x0001'8000U, 0x0100'efffU, 0x0102'1000U, 0x0201'8000U})
    CHECK_FALSE(ranges.contain(address));
  ranges.add({0x7f00'00f0'0000, 0x7f00'4000'0000});
  for (std::uint64_t part = 0; part < 300; ++part) CHECK(ranges.contain(0x7f00'00f0'0000 + (part << 16)));
  CHECK_FALSE(ranges.contain(0x00f0'0000));
}

TEST_CASE("the registers follow the kernel's architecture, and an unknown one is refused") {
  CHECK(user_registers_of("armv7l").mask == 0xffff);
  CHECK(user_registers_of("aarch64").mask == 0x1'ffff'ffff);
  CHECK(user_registers_of("i686").stack_pointer == 7);
  CHECK_THROWS_WITH(user_registers_of("mips"), Catch::Contains("on mips") && Catch::Contains("without --stacks"));
}

TEST_CASE("a 32-bit thread keeps pointers to its code and its stack, and what ARM's signal frames need") {
  MaskScene scene{GENERATE("armv7l", "aarch64"), 0xbeff'0000, 0x40'0000};
  scene.put(scene.set.program_counter, 0x6000'1234);
  scene.put(0, 0x1234'5678);
  scene.put(14, 0x1234'5678'0040'0101);
  const auto mask = scene.mask(WordSize::bits32);
  for (const std::uint64_t word : {0x40'0101U, 0xbeff'0100U, 0xbefe'fff0U, 0x5ac3'c35aU, 0xffff'0fc4U}) {
    CHECK(mask.kept(word) == word);
  }
  for (const std::uint64_t word : {1U, 0x40'1000U, 0xbeff'0101U, 0xbe00'0000U, 0xbf10'0000U, 0xffff'ffffU}) {
    CHECK(mask.kept(word) == 0);
  }
  CHECK(mask.kept(0x6473'6170) == 2);  // Text, which points into a JIT compiler's large area.

  Bytes masked(scene.registers.size());
  mask.put_registers(masked.data());
  scene.put(0, 0);
  scene.put(14, 0x40'0101);
  CHECK(masked == scene.registers);
}

TEST_CASE("arm64's signed return addresses lose their signature, and no other machine's words are cut down") {
  const std::uint64_t code = GENERATE(0xffff'8000'0000U, 0x7f'8000'0000U);
  const auto signed_address = 0x003d'0000'0000'0010U | code;
  CHECK(MaskScene{"aarch64", code + 0x100'0000, code}.mask(WordSize::bits64).kept(signed_address) == code + 0x10);
  CHECK(MaskScene{"x86_64", code + 0x100'0000, code}.mask(WordSize::bits64).kept(signed_address) == 0);
}

TEST_CASE("on PowerPC no masked word looks like the null that ends a stack") {
  const MaskScene scene{"ppc", 0xbf00'0000, 0x1000'0000};
  CHECK(scene.mask(WordSize::bits32).kept(0x2000'0000) == 1);
  CHECK(scene.mask(WordSize::bits32).kept(0) == 0);
}

}  // namespace
}  // namespace sonde
