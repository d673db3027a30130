#include "host/remote/fetch.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include <catch2/catch.hpp>

#include "common/abi/file_identity.hpp"
#include "common/base/text.hpp"
#include "host/code/symbols/elf_file.hpp"
#include "host/code/symbols/search_paths.hpp"
#include "tests/support/support.hpp"

namespace sonde::test {
namespace {

std::string summary_of(const FileFetch& fetch) { return join(fetch.outcome().summary(FetchChoice::by_default), "\n"); }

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
  CHECK_THAT(summary_of(fetch), Catch::Contains("fetched 1 file") && Catch::Contains("/bin/old: sonded did not"));
  CHECK(FileFetch{cache.path(), files}.ended());
}

TEST_CASE_METHOD(Fetching, "a file with another build ID, or one that fails midway, leaves nothing") {
  FileFetch fetch{cache.path(), {{other_id, "/bin/a"}, {id, "/bin/b"}}};
  fetch.take({other_id, program.size(), program, ""});
  fetch.take({id, program.size(), Bytes(10), ""});
  fetch.take({id, 0, {}, "it melted"});
  CHECK(fetch.ended());
  CHECK(files_in_cache() == 0);
  CHECK_THAT(summary_of(fetch),
             Catch::Contains("/bin/a: what came has another build ID") && Catch::Contains("/bin/b: it melted"));
}

TEST_CASE_METHOD(Fetching, "a file that cannot be stored costs no other") {
  cache.write(".build-id/2e", "in the way of a folder");
  FileFetch fetch{cache.path(), {{other_id, "/bin/a"}, {id, "/bin/b"}}};
  fetch.take({other_id, 20, Bytes(10), ""});
  fetch.take({other_id, 20, Bytes(10), ""});
  fetch.take({id, program.size(), program, ""});
  CHECK_THAT(summary_of(fetch), Catch::Contains("fetched 1 file") && Catch::Contains("/bin/a: cannot write in"));
}

TEST_CASE_METHOD(Fetching, "a file that is known by its content must have that") {
  const auto identity = FileIdentity{7, content_of(File::open("/proc/self/exe", O_RDONLY))}.encode();
  Bytes changed = program;
  changed[changed.size() / 2] ^= 1;
  FileFetch fetch{cache.path(), {{identity, "/bin/a"}, {identity, "/bin/b"}}};
  fetch.take({identity, changed.size(), changed, ""});
  CHECK(files_in_cache() == 0);
  fetch.take({identity, program.size(), program, ""});
  CHECK_THAT(summary_of(fetch), Catch::Contains("fetched 1 file") && Catch::Contains("/bin/a: what came has another"));

  // As in another boot.
  const auto later = FileIdentity{9, FileIdentity::decode(identity).value().content}.encode();
  CHECK(FileFetch{cache.path(), {{later, "/bin/b"}}}.ended());
}

TEST_CASE_METHOD(Fetching, "many failures take few lines") {
  std::vector<SampledFile> files;
  for (std::uint8_t i = 0; i < 100; ++i) files.push_back({Bytes(20, i), "/lib/" + std::to_string(i)});
  FileFetch fetch{cache.path(), files};
  for (std::size_t i = 0; i < 50; ++i) fetch.take({files[i].build_id, 0, {}, "reason " + std::to_string(i)});
  fetch.give_up("a break");
  CHECK(fetch.outcome().summary(FetchChoice::by_default).size() == 6);
  CHECK_THAT(summary_of(fetch),
             Catch::Contains("/lib/52 and 47 more: a break") && Catch::Contains("47 more, for other"));
}

TEST_CASE_METHOD(Fetching, "the cache drops what was used longest ago") {
  for (const long day : {3, 1, 2}) {
    const std::array<timespec, 2> times{{{day * 86400, 0}, {0, 0}}};
    ::utimensat(AT_FDCWD, cache.write("a/" + std::to_string(day), "1234").c_str(), times.data(), 0);
  }
  FileCache{cache.path()}.trim({.bytes = 11});
  CHECK(join(list_folder(cache.path() + "/a"), " ") == "2 3");
  FileCache{cache.path()}.trim({.files = 1});
  CHECK(join(list_folder(cache.path() + "/a"), " ") == "3");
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
