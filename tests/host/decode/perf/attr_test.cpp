#include "host/decode/perf/attr.hpp"

#include <linux/perf_event.h>

#include <catch2/catch.hpp>

#include "tests/host/decode/perf/fields.hpp"

namespace sonde::test {
namespace {

Bytes attr_of_size(std::size_t size, std::endian order, std::uint32_t type, std::uint64_t config, ByteView flags) {
  auto bytes = Fields{order}.u32({type, 0}).u64({config, 4000, 7, 0}).raw(flags).text("", 44).u32({4}).bytes;
  bytes.resize(size);
  return bytes;
}

TEST_CASE("an attr's bit-fields are read as each kind of compiler lays them out") {
  const auto order = GENERATE(std::endian::little, std::endian::big);
  const auto size = GENERATE(64U, 96U, 136U, 200U);
  // exclude_kernel, exclude_hv, precise_ip = 2, sample_id_all, use_clockid.
  const Bytes little{0x60, 0x00, 0x05, 0x02, 0, 0, 0, 0};
  const Bytes big{0x06, 0x01, 0x20, 0x40, 0, 0, 0, 0};
  const auto attr = parse_perf_attr(attr_of_size(size, order, 0, 1, order == std::endian::big ? big : little), order);
  REQUIRE(attr);
  CHECK(generic_counter_name(*attr) == "instructions:upp");
  CHECK(attr->layout.sample_id_all);
  CHECK(attr->layout.sample_type == 7);
  CHECK(attr->layout.fixed_period == 4000U);
  CHECK(clock_name(*attr) == (size >= 96 ? "mono_raw" : "perf"));
  CHECK_FALSE(parse_perf_attr(attr_of_size(63, order, 0, 1, big), order));
}

TEST_CASE("an attr tells its user registers, and whether it samples every switch") {
  const auto order = GENERATE(std::endian::little, std::endian::big);
  const auto attr_of = [&](std::uint32_t type, std::uint64_t period) {
    Fields fields{order};
    fields.u32({type, 0}).u64({PERF_COUNT_SW_CONTEXT_SWITCHES, period, 7, 0});
    fields.raw(Bytes{0, 0, 0, order == std::endian::big ? std::uint8_t{0x20} : std::uint8_t{0x04}, 0, 0, 0, 0});
    return parse_perf_attr(fields.text("", 24).u64({0x20000, 0xff0fff}).bytes, order).value();
  };
  const auto attr = attr_of(PERF_TYPE_SOFTWARE, 1);
  CHECK(attr.switch_records);
  CHECK(attr.layout.branch_sample_type == 0x20000);
  CHECK(attr.layout.user_registers == 0xff0fff);
  CHECK(samples_every_switch(attr, ""));
  CHECK_FALSE(samples_every_switch(attr_of(PERF_TYPE_SOFTWARE, 2), ""));
  CHECK(samples_every_switch(attr_of(PERF_TYPE_TRACEPOINT, 1), "sched:sched_switch/call-graph=dwarf/"));
  CHECK_FALSE(samples_every_switch(attr_of(PERF_TYPE_TRACEPOINT, 1), "sched:sched_switch_to"));
}

TEST_CASE("unnamed counters get perf's names") {
  const auto name = [](std::uint32_t type, std::uint64_t config) {
    const Bytes frequency_without_guests{0, 0x04, 0x10, 0, 0, 0, 0, 0};
    const auto order = std::endian::little;
    const auto attr = parse_perf_attr(attr_of_size(64, order, type, config, frequency_without_guests), order).value();
    CHECK_FALSE(attr.layout.fixed_period);
    return generic_counter_name(attr).value_or("none");
  };
  CHECK(name(PERF_TYPE_HARDWARE, 0x400000000) == "cycles");
  CHECK(name(PERF_TYPE_SOFTWARE, 2) == "page-faults");
  CHECK(name(PERF_TYPE_HW_CACHE, 0x10002) == "LLC-load-misses");
  CHECK(name(PERF_TYPE_HW_CACHE, 0x00100) == "L1-dcache-stores");
  CHECK(name(PERF_TYPE_RAW, 0x1cd) == "raw 0x1cd");
  CHECK(name(PERF_TYPE_HARDWARE, 99) == "none");
  CHECK(name(PERF_TYPE_TRACEPOINT, 1) == "none");
}

TEST_CASE("a record's counter is found by ID or IDENTIFIER") {
  const auto order = GENERATE(std::endian::little, std::endian::big);
  const bool identifier = GENERATE(false, true);
  PerfAttr attr;
  attr.layout.byte_order = order;
  attr.layout.sample_id_all = true;
  attr.layout.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | (identifier ? PERF_SAMPLE_IDENTIFIER : PERF_SAMPLE_ID);
  PerfAttrTable table;
  REQUIRE((table.add(attr) && table.add(attr) && table.add_id(70, 0) && table.add_id(71, 1)));
  CHECK_FALSE(table.add_id(72, 2));
  const auto find = [&](std::uint32_t type, std::initializer_list<std::uint64_t> words) {
    return table.attr_of({type, 0, Fields{order}.u64(words).bytes});
  };
  CHECK(find(PERF_RECORD_SAMPLE, {71, 70, 0}) == &table.attrs()[identifier ? 1 : 0]);
  CHECK(find(PERF_RECORD_SAMPLE, {70, 71, 0}) == &table.attrs()[identifier ? 0 : 1]);
  CHECK(find(PERF_RECORD_COMM, {0, 0, 70, 71}) == &table.attrs()[identifier ? 1 : 0]);
  CHECK(find(PERF_RECORD_COMM, {0, 0, 71, 70}) == &table.attrs()[identifier ? 0 : 1]);
  CHECK(find(PERF_RECORD_COMM, {0, 0, 0, 0}) == &table.attrs()[0]);
  CHECK(find(PERF_RECORD_SAMPLE, {5, 5, 0}) == nullptr);
}

}  // namespace
}  // namespace sonde::test
