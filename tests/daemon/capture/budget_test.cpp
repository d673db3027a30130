#include "daemon/capture/budget.hpp"

#include <bit>

#include <catch2/catch.hpp>

#include "daemon/capture/request_limits.hpp"
#include "daemon/sources/ftrace/ftrace_source.hpp"
#include "daemon/sources/perf/samplers.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t one_mib = 1 << 20;
constexpr FreeMemory plenty{1ULL << 40, 1ULL << 40};

// Events and samples, sized as ftrace and perf size them.
struct Asker {
  Demand demand(std::uint64_t cpus, std::uint64_t page_size = 4096, std::uint64_t asked = 0) {
    return {cpus, page_size, asked, sampling.rings() + 1, 0, [this](const Allowance& allowance) {
              auto footprint = sampling.fit(allowance);
              footprint.page_ring = page_ring_size(allowance);
              footprint.rings += allowance.cpus * page_ring_memory(footprint.page_ring, allowance.page_size);
              return footprint;
            }};
  }
  Sampling sampling = [] {
    Sampling plain;
    plain.frequency_hz = 999;
    return plain;
  }();
};

TEST_CASE_METHOD(Asker, "rings and queues together stay within the budget") {
  const auto memory = GENERATE(8 * one_mib, 64 * one_mib, 1024 * one_mib);
  const auto asked = demand(GENERATE(1U, 3U, 4U), GENERATE(4096U, 65536U), GENERATE(0U, 1U, 100'000U));
  CAPTURE(memory, asked.cpus, asked.page_size, asked.asked_ring);
  Budget budget{memory};
  const auto share = budget.admit(asked, plenty);
  const auto& sizes = share->allotment();
  // What the kernel takes: ring_buffer_resize, a reader's page and a pipe's, and perf's control page.
  std::uint64_t pages = 2;
  while (pages * (asked.page_size - 16) < sizes.page_ring / 1024 * 1024) ++pages;
  const auto rings = asked.cpus * ((pages + 4) * asked.page_size + sampling.task_ring + sampling.sample_ring);
  REQUIRE(rings + sizes.blocks * sizes.block_size + share->queue_size(0) <= memory);
  REQUIRE(sizes.block_size >= asked.page_size);
  for (const auto ring : {sampling.sample_ring, sampling.task_ring}) {
    REQUIRE(std::has_single_bit(ring));
    REQUIRE(ring >= asked.page_size);
  }
}

TEST_CASE_METHOD(Asker, "a ring holds several stack copies, and their memory is part of the budget") {
  sampling.with_stacks = true;
  sampling.switch_tracepoint.emplace();
  const auto& stacks = sampling.stacks = {user_registers_of("ppc"), GENERATE(64U, 8192U, 65528U)};
  const auto memory = GENERATE(16 * one_mib, 64 * one_mib);
  Budget budget{memory};
  const auto share = budget.admit(demand(4, 4096, GENERATE(0U, 1U)), plenty);
  const auto& sizes = share->allotment();
  CHECK(std::has_single_bit(sampling.stack_ring));
  CHECK(sampling.stack_ring > 3 * stacks.stack_size);
  CHECK(sizes.block_size >= stacks.block_size());
  const auto counter = sampling.stack_ring + sampling.stack_slots * 2 * stacks.stack_size + stacks.block_size();
  CHECK(4 * (2 * counter + 2 * sampling.task_ring) + sizes.blocks * sizes.block_size + share->queue_size(0) <= memory);
}

TEST_CASE_METHOD(Asker, "large pages do not multiply the rings") {
  Budget budget{64 * one_mib};
  const auto share = budget.admit(demand(4, GENERATE(4096U, 65536U)), plenty);
  CHECK(share->allotment().page_ring == 2 * one_mib);
  CHECK(sampling.sample_ring == one_mib / 2);
  CHECK(sampling.task_ring == one_mib / 8);
  CHECK(share->queue_size(0) > 51 * one_mib);
}

TEST_CASE_METHOD(Asker, "rings that do not fit are refused with the remedy") {
  CHECK_THROWS_WITH(Budget{4 * one_mib}.admit(demand(4, 4096, one_mib), plenty),
                    Catch::Contains("4 CPUs") && Catch::Contains("--memory"));
  CHECK_THROWS_WITH(Budget{1024 * one_mib}.admit(demand(1, 4096, UINT64_MAX), plenty),
                    Catch::Contains("smaller --buffer"));
}

TEST_CASE_METHOD(Asker, "a budget takes at most half of what is free, or says what it would need") {
  const FreeMemory free{GENERATE(10U, 18U, 60U, 900U) * one_mib, GENERATE(3U, 8U) * one_mib};
  const auto asked = demand(GENERATE(1U, 4U));
  const auto sizes = Allotment{Budget{64 * one_mib}.admit(asked, free)->allotment()};
  CHECK(sizes.is_shrunk);
  CHECK(sizes.all_memory <= free.total / 2);
  CHECK(asked.cpus * (sizes.page_ring + sampling.sample_ring + sampling.task_ring) < sizes.kernel_memory);
  CHECK(sizes.kernel_memory <= free.for_kernel / 2);
  CHECK_THROWS_WITH(Budget{64 * one_mib}.admit(asked, {4 * one_mib, 4 * one_mib}), Catch::Contains("has 4.0 MiB"));
  CHECK_THROWS_WITH(Budget{64 * one_mib}.admit(asked, {free.total, one_mib / 2}), Catch::Contains("512.0 KiB of it"));
}

TEST_CASE_METHOD(Asker, "five captures fit in one budget, even when all their queues fill") {
  const auto memory = GENERATE(16 * one_mib, 64 * one_mib);
  auto asked = demand(GENERATE(1U, 2U, 4U));
  asked.for_a_link = true;
  Budget budget{memory};
  std::vector<std::unique_ptr<Budget::Share>> shares(5);
  for (auto& share : shares) share = budget.admit(asked, plenty);
  std::uint64_t total = 0;
  for (const auto& share : shares) {
    const auto queue = share->queue_size(share->queue_size(0));
    CHECK(queue >= 2 * share->allotment().block_size);
    total += share->allotment().fixed + queue;
  }
  CHECK(total <= memory);
  shares.erase(shares.begin(), shares.end() - 1);
  CHECK(shares[0]->allotment().fixed + shares[0]->queue_size(0) == memory);
}

TEST_CASE_METHOD(Asker, "a full spool keeps what it has from a newcomer, and a full flight ring does not") {
  auto first = demand(2);
  first.queue_shrinks = GENERATE(false, true);
  Budget budget{16 * one_mib};
  const auto share = budget.admit(first, plenty);
  const auto alone = share->queue_size(share->queue_size(0));
  if (first.queue_shrinks) {
    const auto newcomer = budget.admit(demand(2), plenty);
    CHECK(share->queue_size(alone) <= alone / 2);
  } else {
    CHECK_THROWS_AS(budget.admit(demand(2), plenty), NoRoom);
    share->queue_size(alone / 4 * 3);
    const auto newcomer = budget.admit(demand(2), plenty);
    CHECK(newcomer->allotment().fixed + newcomer->queue_size(0) <= alone - alone / 4 * 3);
  }
}

TEST_CASE_METHOD(Asker, "offers to give way suffice only if all who are in the way have made one") {
  Budget budget{64 * one_mib};
  const auto admit = [&](std::vector<Claim> claims) {
    auto asked = demand(1);
    asked.claims = std::move(claims);
    return budget.admit(asked, plenty);
  };
  const auto offers_suffice = [&]() -> std::optional<bool> {
    try {
      admit({{"the buffer"}});
    } catch (const NoRoom& error) {
      return error.offers_suffice;
    }
    return std::nullopt;
  };
  auto first = admit({{"the buffer", "markers"}});
  const auto second = admit({{"the buffer", "markers"}});
  const auto unrelated = admit({{"a probe", "markers"}});
  CHECK_THROWS_WITH(admit({{"the buffer", "stacks"}}), Catch::Contains("another recording has the buffer"));
  first->offer_way(true);
  unrelated->offer_way(true);
  CHECK(offers_suffice() == false);
  second->offer_way(true);
  unrelated->offer_way(false);
  CHECK(offers_suffice() == true);
  first.reset();
  second->release_rings();
  CHECK(offers_suffice() == std::nullopt);
}

TEST_CASE("a request past a limit, or for no process, is refused") {
  wire::Request request;
  request.events = {{"sched", std::string(4000, 'x')}};
  CHECK_NOTHROW(check_request(request));
  request.pids = {INT32_MAX};
  CHECK_THROWS_WITH(check_request(request), Catch::Contains("no process 2147483647"));
  request.events[0].filter += 'x';
  CHECK_THROWS_WITH(check_request(request), "the request has 4001 bytes in a filter; keep to 4000");
}

}  // namespace
}  // namespace sonde
