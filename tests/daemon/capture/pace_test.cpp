#include <catch2/catch.hpp>

#include "daemon/capture/block_packer.hpp"

namespace sonde {
namespace {

using wire::Effort;

RawBlock pages_read(std::uint32_t cpu, std::size_t size) {
  return {{StreamKind::events, 0, cpu}, Bytes(65536), size, {}};
}

TEST_CASE("the default codec is dense, and light for a second after it has fallen behind") {
  Pace pace{Effort::automatic, 4 * 65536, 4096};
  for (int round = 0; round < 10; ++round) {
    CHECK(pace.effort_for(pages_read(0, 65000), 0) == Effort::dense);
    CHECK(pace.effort_for(pages_read(0, 9000), 0) == Effort::dense);
  }
  SECTION("a ring was over half full") {
    for (const std::uint32_t cpu : {0U, 0U, 1U, 1U}) CHECK(pace.effort_for(pages_read(cpu, 65000), 5) == Effort::dense);
    CHECK(pace.effort_for(pages_read(1, 9000), 5) == Effort::light);
  }
  SECTION("a ring overflowed") {
    pace.note({{}, LossCause::ring_full, 0, 5, 1});
    CHECK(pace.effort_for(pages_read(0, 100), 5) == Effort::light);
  }
  CHECK(pace.effort_for(pages_read(0, 100), Pace::relief_ns + 4) == Effort::light);
  CHECK(pace.effort_for(pages_read(0, 100), Pace::relief_ns + 5) == Effort::dense);
}

TEST_CASE("a codec that was asked for stays") {
  Pace pace{Effort::dense, 4096, 4096};
  pace.note({{}, LossCause::ring_full, 0, 5, 1});
  CHECK(pace.effort_for(pages_read(0, 65000), 5) == Effort::dense);
}

}  // namespace
}  // namespace sonde
