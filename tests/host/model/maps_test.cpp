#include "host/model/maps.hpp"

#include <catch2/catch.hpp>
#include <rapidcheck.h>

#include "tests/host/model/records.hpp"

namespace sonde {
namespace {

MapAdded on_inode(std::uint64_t inode, std::optional<std::uint64_t> generation, std::string_view build_id = "",
                  std::string_view path = "/bin/a") {
  return test::file_map(0x1000, 0x2000, path, inode, generation, build_id);
}

MapAdded by_path(std::string_view path, std::string_view build_id = "") {
  return test::bare_map(0x1000, 0x2000, path, build_id);
}

// A letter for each record, the same for the same file.
std::string file_letters(const std::vector<MapAdded>& maps) {
  FileTable table;
  std::vector<FileId> ids;
  ids.reserve(maps.size());
  for (const auto& map : maps) ids.push_back(table.identify(map).file);
  std::map<FileId, char> letters;
  std::string text;
  for (const auto id : ids) {
    text += letters.try_emplace(table.at(id).id, static_cast<char>('a' + letters.size())).first->second;
  }
  return text;
}

TEST_CASE("a scan and the kernel's own record give one file") {
  CHECK(file_letters({on_inode(5, {}), on_inode(5, 7)}) == "aa");
  CHECK(file_letters({on_inode(5, 7), on_inode(5, {})}) == "aa");
  CHECK(file_letters({on_inode(5, {}, "X"), on_inode(5, 7), by_path("/bin/a", "X")}) == "aaa");
}

TEST_CASE("a replaced file gives two, and an unknown value does not tie them together") {
  CHECK(file_letters({on_inode(5, {}), on_inode(5, 7), on_inode(5, 8), on_inode(5, {})}) == "aabb");
  CHECK(file_letters({on_inode(5, 0), on_inode(5, 7)}) == "ab");
  CHECK(file_letters({on_inode(5, 7, "X"), on_inode(5, 7), on_inode(5, 7, "Y"), on_inode(5, 7)}) == "aabb");
  CHECK(file_letters({on_inode(5, 7, "X"), on_inode(5, 8, "X")}) == "ab");
  CHECK(file_letters({on_inode(5, 7), on_inode(6, 7)}) == "ab");
  CHECK(file_letters({on_inode(5, {}, "", "/bin/a (deleted)"), on_inode(5, 7, "Y")}) == "ab");
  auto elsewhere = on_inode(5, 7);
  elsewhere.minor = 2;
  CHECK(file_letters({on_inode(5, 7), elsewhere}) == "ab");
}

TEST_CASE("a build ID makes copies one file, even when it is learnt late") {
  CHECK(file_letters({on_inode(5, 1, "X"), on_inode(6, 2, "X", "/bin/b")}) == "aa");
  CHECK(file_letters({on_inode(5, 1), on_inode(6, 2, "X"), on_inode(5, 1, "X")}) == "aaa");
}

TEST_CASE("a record without an inode is known by build ID, else by path") {
  CHECK(file_letters({by_path("/a"), by_path("/b"), by_path("/a"), by_path("/a", "X"), by_path("/a", "Y")}) == "abacd");
  CHECK(file_letters({on_inode(5, 1), by_path("/bin/a")}) == "ab");
  CHECK(file_letters({on_inode(0, {}, "", ""), on_inode(0, 0, "", "//anon"), on_inode(0, 0, "", "[vdso]")}) == "aab");
}

TEST_CASE("a path keeps its spaces and loses its deleted mark") {
  FileTable table;
  CHECK(*table.identify(by_path("/opt/my app/a  b (deleted)")).name ==
        MapName{MapKind::file, "/opt/my app/a  b", true});
  CHECK(*table.identify(by_path("")).name == MapName{MapKind::anonymous, "//anon", false});
}

constexpr std::uint64_t page = 4096;

Mapping pages(std::uint64_t first, std::uint64_t count, std::uint64_t offset, std::uint64_t origin) {
  return {TargetAddress{first * page}, TargetAddress{(first + count) * page}, offset, {}, nullptr, origin};
}

struct PageOwner {
  std::uint64_t origin = 0;
  std::uint64_t offset = 0;
  friend bool operator==(const PageOwner&, const PageOwner&) = default;
};
using PageModel = std::vector<std::optional<PageOwner>>;

bool agrees(const AddressSpace& space, const PageModel& model) {
  for (std::size_t number = 0; number < model.size(); ++number) {
    for (const auto within : {std::uint64_t{0}, page - 1}) {
      const TargetAddress address{number * page + within};
      std::optional<PageOwner> owner;
      if (const Mapping* found = space.find(address)) owner = {found->origin, found->offset_of(address) - within};
      if (owner != model[number]) return false;
    }
  }
  return true;
}

TEST_CASE("a map in the middle of another leaves both ends with their offsets") {
  AddressSpace space;
  space.add(pages(1, 8, 0x10000, 0));
  space.add(pages(3, 2, 0, 1));
  space.add(pages(2, 0, 0, 2));
  const auto all = space.mappings();
  REQUIRE(all.size() == 3);
  CHECK(value_of(all[0].end) == 0x3000);
  CHECK(all[0].offset == 0x10000);
  CHECK(all[1].origin == 1);
  CHECK(value_of(all[2].start) == 0x5000);
  CHECK(all[2].offset == 0x14000);
  CHECK(space.find(TargetAddress{0x9000}) == nullptr);
}

TEST_CASE("an address space and its earlier copy agree with a table of pages") {
  CHECK(rc::check([] {
    // Enough small maps to fill several chunks, and a few that span them.
    const auto any = [](std::size_t limit) { return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, limit)); };
    PageModel model(2000);
    PageModel model_at_fork = model;
    AddressSpace space;
    AddressSpace child;
    const auto count = any(700);
    for (std::size_t origin = 0; origin < count; ++origin) {
      const auto first = any(model.size());
      const auto length = std::min(any(any(200) == 0 ? 1200 : 6), model.size() - first);
      space.add(pages(first, length, origin * page, origin));
      for (std::size_t i = 0; i < length; ++i) model[first + i] = {origin, (origin + i) * page};
      if (origin != count / 2) continue;
      child = space;
      model_at_fork = model;
    }
    RC_ASSERT(agrees(space, model));
    RC_ASSERT(agrees(child, model_at_fork));
  }));
}

TEST_CASE("a copy of 60,000 maps shares all that a later map leaves alone") {
  AddressSpace parent;
  for (std::uint64_t i = 0; i < 60'000; ++i) parent.add(pages(60'000 - i, 1, 0, i));
  AddressSpace child = parent;
  child.add(pages(5, 1, 0, 60'000));
  CHECK(child.find(TargetAddress{5 * page})->origin == 60'000);
  CHECK(parent.find(TargetAddress{5 * page})->origin == 59'995);
  CHECK(child.find(TargetAddress{500 * page}) == parent.find(TargetAddress{500 * page}));
}

}  // namespace

}  // namespace sonde
