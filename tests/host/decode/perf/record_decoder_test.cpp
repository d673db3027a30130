#include "host/decode/perf/record_decoder.hpp"

#include <linux/perf_event.h>

#include <catch2/catch.hpp>

#include "tests/host/decode/perf/fields.hpp"

namespace sonde::test {
namespace {

PerfLayout layout_with(std::endian order, std::uint64_t sample_type) {
  PerfLayout layout;
  layout.byte_order = order;
  layout.sample_type = sample_type;
  layout.sample_id_all = true;
  return layout;
}

TEST_CASE("a sample's pairs of 32-bit fields keep their order on both kinds of target") {
  const auto order = GENERATE(std::endian::little, std::endian::big);
  const Bytes little{0x10, 0x32, 0x54, 0xc0, 0, 0, 0, 0, 1, 2, 0, 0, 3, 4, 0, 0, 5, 0, 0, 0, 0, 0, 0, 0};
  const Bytes big{0, 0, 0, 0, 0xc0, 0x54, 0x32, 0x10, 0, 0, 2, 1, 0, 0, 4, 3, 0, 0, 0, 5, 0, 0, 0, 0};
  auto layout = layout_with(order, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CPU);
  layout.fixed_period = 1000;
  Record out;
  REQUIRE(decode_perf_record({PERF_RECORD_SAMPLE, 1, order == std::endian::big ? big : little}, layout, out) ==
          PerfDecoded::ok);
  CHECK(out.pid == 0x201);
  CHECK(out.tid == 0x403);
  CHECK(out.cpu == 5U);
  const auto& sample = std::get<Sample>(out.body);
  CHECK(sample.address == TargetAddress{0xc0543210});
  CHECK(sample.mode == CpuMode::kernel);
  CHECK(sample.period == 1000U);
}

TEST_CASE("a sample with every field up to its raw data is read, and is damaged if cut anywhere") {
  const auto order = GENERATE(std::endian::little, std::endian::big);
  auto layout = layout_with(order, PERF_SAMPLE_IDENTIFIER | 0x7ff);
  layout.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_ID | PERF_FORMAT_LOST;
  layout.tracepoint = true;
  Fields body{order};
  body.u64({77, 0x8000}).u32({10, 11}).u64({5000, 0xdada, 77, 78}).u32({3, 0}).u64({250});
  body.u64({2, 999, 1, 77, 0, 2, 79, 0}).u64({2, 0x8000, 0x9000}).u32({4}).text("abcd", 4);
  Record out;
  REQUIRE(decode_perf_record({PERF_RECORD_SAMPLE, 2, body.bytes}, layout, out) == PerfDecoded::ok);
  const auto sample = std::get<Sample>(out.body);
  CHECK(out.time_ns == 5000);
  CHECK(out.cpu == 3U);
  CHECK(sample.period == 250U);
  REQUIRE(sample.call_chain.size() == 16);
  CHECK(load<std::uint64_t>(&sample.call_chain[8], order) == 0x9000);
  CHECK(as_text(sample.tracepoint) == "abcd");
  for (std::size_t size = 0; size < body.bytes.size(); ++size) {
    CHECK(decode_perf_record({PERF_RECORD_SAMPLE, 2, ByteView{body.bytes}.first(size)}, layout, out) ==
          PerfDecoded::damaged);
  }
}

TEST_CASE("user registers and the used part of the stack are found behind branches") {
  const auto order = GENERATE(std::endian::little, std::endian::big);
  auto layout = layout_with(order, PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
  layout.user_registers = 0x1'0000'0005;
  layout.branch_sample_type = GENERATE(0U, 1U << 17, 1U << 17 | 1U << 19);
  Fields body{order};
  body.u64({1});
  if (layout.branch_sample_type != 0) body.u64({0x1d});
  body.u64({0xf0, 0x70, 0});
  if (layout.branch_sample_type >> 19 != 0) body.u64({0xc0});
  Fields kernel_thread = body;
  body.u64({PERF_SAMPLE_REGS_ABI_32, 10, 12, 42, 16}).text("usedstale", 16).u64({4});
  Record out;
  REQUIRE(decode_perf_record({PERF_RECORD_SAMPLE, 2, body.bytes}, layout, out) == PerfDecoded::ok);
  const auto user = std::get<Sample>(out.body).user.value();
  CHECK(user.word_size == WordSize::bits32);
  CHECK(user.register_mask == 0x1'0000'0005);
  REQUIRE(user.registers.size() == 24);
  CHECK(load<std::uint64_t>(&user.registers[16], order) == 42);
  CHECK(as_text(user.stack) == "used");
  for (std::size_t size = 0; size < body.bytes.size(); ++size) {
    CHECK(decode_perf_record({PERF_RECORD_SAMPLE, 2, ByteView{body.bytes}.first(size)}, layout, out) ==
          PerfDecoded::damaged);
  }

  REQUIRE(decode_perf_record({PERF_RECORD_SAMPLE, 1, kernel_thread.u64({0, 0}).bytes}, layout, out) == PerfDecoded::ok);
  CHECK_FALSE(std::get<Sample>(out.body).user.value().word_size);
}

TEST_CASE("a sample's data address, weight and source are found around its other fields") {
  const auto order = GENERATE(std::endian::little, std::endian::big);
  const bool as_struct = GENERATE(false, true);
  const bool with_stack = GENERATE(false, true);
  const std::uint64_t weight_bit = as_struct ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT;
  const auto layout = layout_with(order, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_BRANCH_STACK | weight_bit |
                                             PERF_SAMPLE_DATA_SRC | (with_stack ? PERF_SAMPLE_STACK_USER : 0));
  Fields body{order};
  body.u64({0xc0001008, 77, 1, 0xf0, 0x70, 0});
  if (with_stack) body.u64({8, 0, 8});
  if (!as_struct) body.u64({0x5'0000'005a});
  if (as_struct && order == std::endian::little) body.u32({90}).number(7, 2).number(3, 2);
  if (as_struct && order == std::endian::big) body.number(3, 2).number(7, 2).u32({90});
  body.u64({0x118'6810'0242});
  Record out;
  REQUIRE(decode_perf_record({PERF_RECORD_SAMPLE, 2, body.bytes}, layout, out) == PerfDecoded::ok);
  const auto sample = std::get<Sample>(out.body);
  CHECK(sample.memory.address == TargetAddress{0xc0001008});
  CHECK(sample.memory.weight == (as_struct ? 90U : 0x5'0000'005aU));
  CHECK(sample.memory.source == 0x118'6810'0242U);
  CHECK(sample.user.has_value() == with_stack);
  CHECK(decode_perf_record({PERF_RECORD_SAMPLE, 2, ByteView{body.bytes}.first(body.bytes.size() - 1)}, layout, out) ==
        PerfDecoded::damaged);
}

TEST_CASE("a switch resumes the thread of its trailer, unless it is a switch out") {
  const auto order = GENERATE(std::endian::little, std::endian::big);
  const auto layout = layout_with(order, PERF_SAMPLE_TID | PERF_SAMPLE_TIME);
  const auto body = Fields{order}.u32({7, 8, 20, 21}).u64({900}).bytes;
  Record out;
  REQUIRE(decode_perf_record({PERF_RECORD_SWITCH_CPU_WIDE, 0, body}, layout, out) == PerfDecoded::ok);
  CHECK(std::holds_alternative<ThreadResumed>(out.body));
  CHECK(out.pid == 20);
  CHECK(out.tid == 21);
  CHECK(out.time_ns == 900);
  CHECK(decode_perf_record({PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT, body}, layout, out) ==
        PerfDecoded::unused);
}

TEST_CASE("a call chain whose size would wrap is damage") {
  const auto body = Fields{std::endian::little}.u64({std::uint64_t{1} << 61}).bytes;
  Record out;
  CHECK(decode_perf_record({PERF_RECORD_SAMPLE, 2, body}, layout_with(std::endian::little, PERF_SAMPLE_CALLCHAIN),
                           out) == PerfDecoded::damaged);
}

TEST_CASE("a reaped thread has no ID, and the idle thread has 0") {
  using Id = std::optional<std::int32_t>;
  const auto task_in = [](std::uint32_t pid, std::uint32_t tid) {
    const auto body = Fields{std::endian::big}.u32({pid, tid}).bytes;
    Record out;
    REQUIRE(decode_perf_record({PERF_RECORD_SAMPLE, 1, body}, layout_with(std::endian::big, PERF_SAMPLE_TID), out) ==
            PerfDecoded::ok);
    return std::pair{out.pid, out.tid};
  };
  CHECK(task_in(0, 0) == std::pair{Id{0}, Id{0}});
  CHECK(task_in(197, 0) == std::pair{Id{197}, Id{}});
  CHECK(task_in(UINT32_MAX, UINT32_MAX) == std::pair{Id{}, Id{}});
}

TEST_CASE("a map has either an inode or a build ID, and its time in the trailer") {
  const auto order = GENERATE(std::endian::little, std::endian::big);
  const bool by_id = GENERATE(false, true);
  Fields body{order};
  body.u32({10, 11}).u64({0x1000, 0x2000, 0x300});
  if (by_id) body.text("\3", 4).text("xyz", 20);
  if (!by_id) body.u32({8, 1}).u64({42, 7});
  body.u32({by_id ? 5U : 3U, 2}).text("/bin/app", 16).u32({10, 11}).u64({5000}).u32({2, 0});
  const auto layout = layout_with(order, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU);
  Record out;
  REQUIRE(decode_perf_record({PERF_RECORD_MMAP2, static_cast<std::uint16_t>(by_id ? 0x4002 : 2), body.bytes}, layout,
                             out) == PerfDecoded::ok);
  const auto& map = std::get<MapAdded>(out.body);
  CHECK(out.time_ns == 5000);
  CHECK(out.cpu == 2U);
  CHECK(map.end == TargetAddress{0x3000});
  CHECK(map.offset == 0x300);
  CHECK(map.path == "/bin/app");
  CHECK(map.executable == by_id);
  CHECK(as_text(map.build_id) == (by_id ? "xyz" : ""));
  CHECK(map.inode.value_or(0) == (by_id ? 0U : 42U));
  CHECK(map.generation.has_value() != by_id);
}

TEST_CASE("task and loss records are read") {
  const auto order = GENERATE(std::endian::little, std::endian::big);
  const auto layout = layout_with(order, 0);
  Record out;
  const auto decode = [&](std::uint32_t type, std::uint16_t misc, const Fields& body) {
    return decode_perf_record({type, misc, body.bytes}, layout, out);
  };
  REQUIRE(decode(PERF_RECORD_FORK, 0, Fields{order}.u32({20, 10, 21, 11}).u64({900})) == PerfDecoded::ok);
  CHECK(out.tid == 21);
  CHECK(out.time_ns == 900);
  CHECK(std::get<ThreadForked>(out.body).parent_pid == 10);
  CHECK(std::get<ThreadForked>(out.body).parent_tid == 11);

  const auto comm = Fields{order}.u32({20, 21}).text("sh", 8);
  REQUIRE(decode(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, comm) == PerfDecoded::ok);
  CHECK(std::get<ThreadNamed>(out.body).name == "sh");
  CHECK(std::get<ThreadNamed>(out.body).by_exec);

  REQUIRE(decode(PERF_RECORD_LOST, 0, Fields{order}.u64({77, 12})) == PerfDecoded::ok);
  CHECK(std::get<Loss>(out.body).count == 12U);
  REQUIRE(decode(PERF_RECORD_THROTTLE, 0, Fields{order}.u64({900, 77, 77})) == PerfDecoded::ok);
  CHECK_FALSE(std::get<Loss>(out.body).count);
  CHECK(decode(PERF_RECORD_SWITCH, 0, Fields{order}) == PerfDecoded::unused);
}

}  // namespace
}  // namespace sonde::test
