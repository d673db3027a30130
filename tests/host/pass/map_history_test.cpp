#include "host/pass/map_history.hpp"

#include <catch2/catch.hpp>
#include <fmt/core.h>

#include "tests/host/pass/fake_input.hpp"

namespace sonde {
namespace {

std::vector<std::string> history_lines(std::optional<std::int32_t> id) {
  using test::at;
  using test::file_map;
  test::FakeInput input{{
      test::kernel_map(0xc0000000, 0xc0001000, "[kernel.kallsyms]"),
      at(1, 10, 10, ThreadNamed{"sh"}),
      at(1, 10, 10, file_map(0x1000, 0x4000, "/bin/sh", 5)),
      at(2, 10, 10, ProcessScanned{}),
      at(2, 10, 10, file_map(0x1000, 0x4000, "/bin/sh", 5)),
      at(3, 10, 10, file_map(0x1000, 0x2000, "/bin/sh", 5, 1)),
      at(4, 20, 20, ThreadForked{10, 10}),
      at(5, 20, 20, ThreadNamed{"ls", true}),
      at(6, 20, 20, file_map(0x1000, 0x2000, "/bin/ls", 6, 1)),
      at(7, 20, 21, ThreadForked{20, 20}),
      at(8, 20, 21, ThreadExited{}),
      at(8, 20, 20, ThreadExited{}),
      at(9, 20, 20, ThreadForked{1, 1}),
      at(10, 20, 20, file_map(0x1000, 0x2000, "/bin/ls", 6, 2)),
  }};
  std::vector<std::string> lines;
  for (const auto& map : map_history(input, id).maps) {
    lines.push_back(fmt::format("{} {} {} {:x}+{:x} #{}{}", map.time_ns, map.pid.value_or(-1), map.comm.value_or("-"),
                                value_of(map.facts.start), map.facts.offset, map.file, map.inherited ? " fork" : ""));
  }
  return lines;
}

TEST_CASE("the history holds every map once, and numbers its files") {
  CHECK(history_lines({}) == std::vector<std::string>{"0 -1 - c0000000+0 #1", "1 10 sh 1000+0 #2", "3 10 sh 1000+0 #2",
                                                      "6 20 ls 1000+0 #3", "10 20 - 1000+0 #4"});
}

TEST_CASE("a thread's ID gives what its process inherited and mapped, and not the pid's next owner") {
  CHECK(history_lines(21) ==
        std::vector<std::string>{"4 20 sh 1000+0 #2 fork", "4 20 sh 2000+1000 #2 fork", "6 20 ls 1000+0 #3"});
  CHECK(history_lines(20).size() == 4);
  CHECK(history_lines(99).empty());
}

}  // namespace
}  // namespace sonde
