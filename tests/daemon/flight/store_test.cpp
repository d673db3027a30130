#include "daemon/flight/store.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <rapidcheck.h>

#include "common/base/error.hpp"
#include "daemon/flight/settings.hpp"
#include "daemon/flight/triggers.hpp"
#include "tests/support/support.hpp"

namespace sonde {
namespace {

wire::SnapshotId store_one(const SnapshotStore& store, std::size_t size) {
  Draft draft{store, 0xabc};
  draft.append(Bytes(size, 7));
  draft.flush();
  draft.commit();
  return draft.id();
}

TEST_CASE("only a name that we would give is a snapshot's") {
  CHECK(wire::SnapshotId{12, 0x9f3a01bc}.file_name() == "snapshot-00000012-9f3a01bc.sonde");
  CHECK(wire::SnapshotId::from_file_name("snapshot-00000012-9f3a01bc.sonde") == wire::SnapshotId{12, 0x9f3a01bc});
  const auto name = GENERATE("", "snapshot-12-9f3a01bc.sonde", "snapshot-00000012-9F3A01BC.sonde",
                             "mine-00000012-9f3a01bc.sonde", "snapshot-00000012-9f3a01bc.sonde.bak");
  CHECK_FALSE(wire::SnapshotId::from_file_name(name));
}

TEST_CASE("a store keeps the newest that fit, and never uses a number twice") {
  CHECK(rc::check([] {
    constexpr std::size_t quota = 300'000;
    const test::ScratchFolder scratch;
    const SnapshotStore store{scratch.path(), quota};
    std::vector<std::pair<std::uint32_t, std::uint64_t>> expected;
    for (std::uint32_t number = 1; number <= 5; ++number) {
      const auto size = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(1, quota + 1));
      const auto id = store_one(store, size);
      expected.emplace_back(number, size);
      std::uint64_t total = 0;
      for (const auto& kept : expected) total += kept.second;
      for (; total > quota; expected.erase(expected.begin())) total -= expected.front().second;
      if (*rc::gen::arbitrary<bool>()) {
        store.remove(id);
        expected.pop_back();
      }
      decltype(expected) found;
      for (const auto& snapshot : store.list()) found.emplace_back(snapshot.id.number, snapshot.size);
      RC_ASSERT(found == expected);
      RC_ASSERT(list_folder(scratch.path()).size() <= expected.size() + 1);
    }
  }));
}

TEST_CASE("a store leaves alone what is not its own") {
  const test::ScratchFolder scratch;
  const SnapshotStore store{scratch.path(), 1000};
  const auto notes = scratch.write("notes.sonde", std::string(5000, 'x'));
  scratch.write("notes.sonde.part", "x");
  scratch.write("snapshot-00000009-00000000.sonde.part", "cut");
  const wire::SnapshotId link{1, 0};
  REQUIRE(::symlink(notes.c_str(), store.path_of(link).c_str()) == 0);

  store.clear_leftovers();
  store_one(store, 1000);
  store_one(store, 1000);
  store.remove(link);
  CHECK_THROWS_AS(store.open(link), SetupError);
  CHECK(list_folder(scratch.path()) == std::vector<std::string>{"notes.sonde", "notes.sonde.part", link.file_name(),
                                                                "snapshot-00000002-00000abc.sonde"});
}

TEST_CASE("a draft is private, can be taken back, and leaves nothing unless committed") {
  const test::ScratchFolder scratch;
  const SnapshotStore store{scratch.path() + "/new/folder/", 200'000};
  {
    Draft draft{store, 1};
    draft.append(Bytes(150'000));
    CHECK(store.list().empty());
    CHECK_THROWS_WITH(draft.append(Bytes(50'001)), Catch::Contains("--quota"));
  }
  CHECK(list_folder(store.folder()).empty());

  Draft draft{store, 1};
  draft.append(as_bytes("kept"));
  draft.append(as_bytes(" too"));
  draft.flush();
  draft.commit();
  CHECK(store.open(draft.id()).read_to_end() == "kept too");
  struct stat status {};
  REQUIRE(::stat(store.path_of(draft.id()).c_str(), &status) == 0);
  CHECK((status.st_mode & 0777) == 0600);
}

TEST_CASE("a day's storm of triggers gets a burst and the daily limit") {
  constexpr auto second_ns = FlightSettings::second_ns;
  TriggerGate gate{30 * second_ns, 100};
  std::vector<std::uint64_t> taken;
  for (std::uint64_t second = 0; second < 86'400; ++second) {
    if (!gate.admit(second * second_ns)) continue;
    taken.push_back(second);
    gate.hold_off((second + 2) * second_ns);
  }
  REQUIRE(taken.size() == 109);
  CHECK(taken[9] == 9 * 32);
  CHECK(taken[10] == 864);
}

TEST_CASE("a trigger is an event, and maybe a filter") {
  const auto trigger = parse_trigger(" ftrace:print  if buf ~ \"if *\" ");
  CHECK(trigger.pattern == "ftrace:print");
  CHECK(trigger.filter == "buf ~ \"if *\"");
  CHECK(parse_trigger("oom:mark_victim").filter.empty());
  CHECK_THROWS_AS(parse_trigger(GENERATE("", "a:b if", "a:b sig == 1")), UsageError);
}

}  // namespace
}  // namespace sonde
