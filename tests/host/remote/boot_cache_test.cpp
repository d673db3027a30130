#include "host/remote/boot_cache.hpp"

#include <filesystem>

#include <catch2/catch.hpp>

#include "common/base/file.hpp"
#include "common/wire/archive.hpp"
#include "tests/support/support.hpp"

namespace sonde::test {
namespace {

wire::Frame piece_frame(std::uint64_t key, std::uint32_t index, Bytes payload = {}, bool is_last = false) {
  auto frame =
      wire::encode(wire::PartPiece{key, index, is_last, is_last ? "note" : "", index == 0, std::move(payload)});
  frame.sequence = 40 + index;
  return frame;
}

struct Caching {
  Caching() { greeting.capabilities = wire::request_capabilities(); }

  BootCache cache(const std::string& origin = "to board", const std::string& boot = "boot") {
    greeting.boot_id = boot;
    return {folder.path(), origin, greeting, [](const auto& task) { task(); }};
  }
  static void send_part(BootCache cache, std::uint64_t key, std::uint8_t filler = 1) {
    REQUIRE(cache.unwrap(piece_frame(key, 0, {filler, filler})).value().payload == Bytes{filler, filler});
    cache.unwrap(piece_frame(key, 1, {3}, true));
  }
  static std::vector<wire::CachedPart> offer_of(BootCache cache) {
    wire::Request request;
    cache.offer(request);
    return request.cached_parts;
  }

  ScratchFolder folder;
  wire::Greeting greeting;
};

TEST_CASE_METHOD(Caching, "a whole part is offered, and then outlasts its file") {
  send_part(cache(), 7);
  auto next = cache();
  wire::Request request;
  next.offer(request);
  REQUIRE(request.cached_parts.size() == 1);
  const auto& part = request.cached_parts[0];
  CHECK(std::tie(part.key, part.frames, part.size, part.note) == std::tuple{7U, 2U, 2 * 28 + 3U, "note"});
  CHECK(cache().unwrap(piece_frame(7, 1)).value().payload == Bytes{3});  // As after --resume.

  std::filesystem::remove_all(folder.path());
  const auto frame = next.unwrap(piece_frame(7, 0)).value();
  CHECK(std::tie(frame.type, frame.compressed, frame.sequence, frame.payload) ==
        std::tuple{wire::FrameType::texts, true, 40U, Bytes{1, 1}});
  CHECK_FALSE(next.unwrap(piece_frame(7, 2)));
  CHECK_FALSE(cache().unwrap(piece_frame(7, 0)));
}

TEST_CASE_METHOD(Caching, "a part without its start, its middle or its end is not kept") {
  const auto missing = GENERATE(0U, 1U, 2U);
  auto first = cache();
  for (const auto index : {0U, 1U, 2U}) {
    if (index != missing) CHECK(first.unwrap(piece_frame(7, index, {1}, index == 2)));
  }
  CHECK(list_folder(folder.path()).empty());
}

TEST_CASE_METHOD(Caching, "another boot has no parts, and a device that claims this one cannot change them") {
  send_part(cache(), 7);
  CHECK(offer_of(cache("to board", "reboot")).empty());
  CHECK(offer_of(cache("to other")).empty());
  CHECK(offer_of(cache("to boardb", "oot")).empty());
  send_part(cache("to other"), 7, 9);
  CHECK(cache().unwrap(piece_frame(7, 0)).value().payload == Bytes{1, 1});
  CHECK(caller_origin("10.0.0.1:5", "a") == caller_origin("10.0.0.1:6", "a"));
  CHECK(caller_origin("10.0.0.1:5", "a") != caller_origin("10.0.0.2:5", "a"));
  CHECK(caller_origin("10.0.0.1:5", "a") != caller_origin("10.0.0.1:5", "b"));
}

TEST_CASE_METHOD(Caching, "a file that is cut or damaged anywhere is not offered") {
  send_part(cache(), 7);
  const auto name = list_folder(folder.path()).at(0);
  const auto sound = read_file(folder.path() + '/' + name).value();
  for (std::size_t place = 0; place < sound.size(); ++place) {
    auto damaged = sound;
    damaged[place] ^= 4;
    for (const auto& content : {damaged, sound.substr(0, place)}) {
      folder.write(name, content);
      REQUIRE(offer_of(cache()).empty());
    }
  }
  send_part(cache(), 7);
  CHECK(offer_of(cache()).size() == 1);
}

TEST_CASE_METHOD(Caching, "what was used longest ago makes room") {
  const auto old = folder.write("old", "");
  std::filesystem::resize_file(old, PartStore::most_bytes);
  std::filesystem::last_write_time(old, std::filesystem::last_write_time(old) - std::chrono::hours{1});
  send_part(cache(), 7);
  CHECK_FALSE(path_exists(old));
  CHECK(offer_of(cache()).size() == 1);
}

TEST_CASE_METHOD(Caching, "a daemon that knows no cache is told of none") {
  send_part(cache(), 7);
  greeting.capabilities = wire::request_capabilities(6);
  wire::Request request;
  cache().offer(request);
  CHECK_FALSE(request.caches);
  CHECK(request.cached_parts.empty());
}

}  // namespace
}  // namespace sonde::test
