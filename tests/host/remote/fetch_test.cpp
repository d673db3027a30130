#include "host/remote/fetch.hpp"

#include <fcntl.h>

#include <filesystem>

#include <catch2/catch.hpp>

#include "common/base/text.hpp"
#include "host/code/symbols/elf_file.hpp"
#include "host/code/symbols/search_paths.hpp"
#include "tests/support/support.hpp"

namespace sonde::test {
namespace {

struct Fetching {
  std::size_t files_in_cache() const {
    const std::filesystem::recursive_directory_iterator all{cache.path()};
    return static_cast<std::size_t>(std::count_if(begin(all), end(all), [](auto& e) { return e.is_regular_file(); }));
  }

  ScratchFolder cache;
  Bytes program = read_bytes("/proc/self/exe");
  Bytes id = ElfFile::open(File::open("/proc/self/exe", O_RDONLY)).value().build_id();
  Bytes other_id = Bytes(20, 0x2e);
};

TEST_CASE_METHOD(Fetching, "a file enters the cache only when whole, by its ID alone, and is not asked for again") {
  const std::vector<SampledFile> files{{id, "/../../escape"}, {{}, "/bin/old"}};
  FileFetch fetch{cache.path(), files};
  CHECK(fetch.request().build_ids == std::vector<Bytes>{id});
  fetch.take({id, program.size(), {program.begin(), program.begin() + 5000}, ""});
  CHECK_FALSE(path_exists(cache.path() + build_id_path(id)));
  fetch.take({id, program.size(), {program.begin() + 5000, program.end()}, ""});
  CHECK(fetch.ended());
  CHECK((read_bytes(cache.path() + build_id_path(id)) == program));
  CHECK(files_in_cache() == 1);
  CHECK_THAT(join(fetch.summary(), "\n"), Catch::Contains("fetched 1 file") && Catch::Contains("/bin/old: it has no"));
  CHECK(FileFetch{cache.path(), files}.ended());
}

TEST_CASE_METHOD(Fetching, "a file with another build ID, or one that fails midway, leaves nothing") {
  FileFetch fetch{cache.path(), {{other_id, "/bin/a"}, {id, "/bin/b"}}};
  fetch.take({other_id, program.size(), program, ""});
  fetch.take({id, program.size(), Bytes(10), ""});
  fetch.take({id, 0, {}, "it melted"});
  CHECK(fetch.ended());
  CHECK(files_in_cache() == 0);
  CHECK_THAT(join(fetch.summary(), "\n"),
             Catch::Contains("/bin/a: what came has another build ID") && Catch::Contains("/bin/b: it melted"));
}

TEST_CASE_METHOD(Fetching, "pieces that were not asked for, or pass a limit, are refused") {
  {
    FileFetch fetch{cache.path(), {{id, "/bin/a"}}};
    CHECK_THROWS_WITH(fetch.take({other_id, 1, Bytes(1), ""}), Catch::Contains("not asked for"));
    CHECK_THROWS_WITH(fetch.take({id, (1 << 30) + 1, Bytes(1), ""}), Catch::Contains("over 1"));
    CHECK_THROWS_WITH(fetch.take({id, 4, Bytes(5), ""}), Catch::Contains("wrong size"));
    CHECK_THROWS_WITH(fetch.take({id, 4, {}, ""}), Catch::Contains("wrong size"));
  }
  CHECK(files_in_cache() == 0);
}

}  // namespace
}  // namespace sonde::test
