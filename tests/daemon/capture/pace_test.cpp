#include "daemon/capture/pace.hpp"

#include <catch2/catch.hpp>

namespace sonde {
namespace {

using wire::Effort;
using wire::Packing;

RawBlock pages_read(std::uint32_t cpu, std::size_t size, bool is_cut) {
  return {{StreamKind::events, 0, cpu}, Bytes(65536), size, {}, is_cut};
}

// Of a tenth of a second, up to `last_ns`.
wire::Block block_of(std::uint32_t events, std::uint64_t last_ns) {
  return {{StreamKind::events}, last_ns - 100'000'000, last_ns, events, wire::Codec::columns, {}};
}

constexpr std::uint64_t some_ns = 5'000'000'000;

TEST_CASE("the default codec is dense where that costs little, or bytes are dear") {
  const Pace pace{Effort::automatic, 4 * 65536};
  CHECK(pace.packing_for(block_of(1999, some_ns), false) == Packing::dense);
  CHECK(pace.packing_for(block_of(2001, some_ns), false) == Packing::coded);
  CHECK(pace.packing_for(block_of(2001, some_ns), true) == Packing::dense);
}

TEST_CASE("the default codec is light for a second after it has fallen behind") {
  Pace pace{Effort::automatic, 4 * 65536};
  for (int round = 0; round < 10; ++round) {
    pace.note(pages_read(0, 65000, true), some_ns);
    pace.note(pages_read(0, 60000, false), some_ns);
  }
  for (const std::uint32_t cpu : {0U, 0U, 1U, 1U}) pace.note(pages_read(cpu, 65000, true), some_ns);
  CHECK(pace.packing_for(block_of(1, some_ns), false) == Packing::dense);

  if (GENERATE(true, false)) {
    pace.note(pages_read(1, 9000, false), some_ns);  // Its ring was over half full.
  } else {
    pace.note({{}, LossCause::ring_full, 0, some_ns, 1});
  }
  CHECK(pace.packing_for(block_of(1, some_ns + Pace::relief_ns - 1), false) == Packing::light);
  CHECK(pace.packing_for(block_of(1, some_ns + Pace::relief_ns), false) == Packing::dense);
}

TEST_CASE("a codec that was asked for stays") {
  Pace pace{Effort::dense, 4096};
  pace.note({{}, LossCause::ring_full, 0, some_ns, 1});
  CHECK(pace.packing_for(block_of(9000, some_ns), false) == Packing::dense);
  CHECK(Pace{Effort::light, 4096}.packing_for(block_of(1, some_ns), true) == Packing::light);
}

}  // namespace
}  // namespace sonde
