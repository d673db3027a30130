#include "daemon/serve/outbox.hpp"

#include <catch2/catch.hpp>

namespace sonde {
namespace {

using Sequences = std::vector<std::uint64_t>;

Sequences unsent(Outbox& outbox) {
  Sequences numbers;
  while (const auto* frame = outbox.take_unsent()) numbers.push_back(frame->sequence);
  return numbers;
}

TEST_CASE("an outbox keeps each frame until it is acknowledged") {
  Outbox outbox;
  for (std::uint64_t sequence = 1; sequence <= 5; ++sequence) outbox.add({{}, false, sequence, Bytes(1000)});
  CHECK(unsent(outbox) == Sequences{1, 2, 3, 4, 5});
  CHECK(outbox.acknowledged() == 0);
  outbox.acknowledge(2);
  CHECK(outbox.acknowledged() == 2);
  CHECK(outbox.size() / 1000 == 3);

  SECTION("a new link gets what the file lacks, and the rest is still kept") {
    outbox.rewind(4);
    CHECK(unsent(outbox) == Sequences{5});
    outbox.rewind(2);
    CHECK(unsent(outbox) == Sequences{3, 4, 5});
  }
  SECTION("a file that lost its tail gets all that is left") {
    outbox.rewind(1);
    CHECK(unsent(outbox) == Sequences{3, 4, 5});
  }
  SECTION("an acknowledgement may be old, or pass what this link has carried") {
    outbox.rewind(2);
    outbox.acknowledge(1);
    outbox.acknowledge(4);
    CHECK(unsent(outbox) == Sequences{5});
  }
  SECTION("frames that were never made cannot be claimed") {
    CHECK_THROWS_WITH(outbox.acknowledge(6), Catch::StartsWith("the host claims frame 6 of 5"));
    CHECK_THROWS_WITH(outbox.rewind(UINT64_MAX), Catch::StartsWith("the host claims"));
    outbox.acknowledge(5);
    CHECK(outbox.size() == 0);
  }
}

}  // namespace
}  // namespace sonde
