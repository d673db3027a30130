// A plain file of pages stands in for a ring: it too gives each page once.
#include "daemon/sources/ftrace/shared_rings.hpp"

#include <poll.h>

#include <fstream>

#include <catch2/catch.hpp>

#include "common/abi/trace_page.hpp"
#include "tests/support/support.hpp"

namespace sonde {
namespace {

constexpr PageLayout small_pages{WordSize::bits32, 256, 12};
constexpr std::size_t events_a_page = 3;
constexpr std::size_t used_page_size = 12 + events_a_page * 12;

struct PageCounter final : Sink {
  std::span<std::uint8_t> reserve(const wire::Stream& stream, std::size_t size) override {
    index = stream.index;
    pages.resize(size);
    return pages;
  }
  void commit(std::size_t used) override {
    for (std::size_t start = 0; start < used; start += used_page_size)
      times.push_back(load<std::uint64_t>(&pages[start], std::endian::native));
  }
  void add_block(const wire::Stream&, ByteView, ByteView) override {}
  void count_held(std::size_t) override {}
  void lose(const wire::Loss& loss) override { lost += loss.stream.index == index ? loss.count.value() : 0; }
  void tell(const std::string&) override {}

  Bytes pages;
  std::uint16_t index = 0;
  std::vector<std::uint64_t> times;
  std::uint64_t lost = 0;
};

struct MarkerBuffer {
  void write_pages(int pages) {
    constexpr auto order = std::endian::native;
    std::ofstream file{path, std::ios::app};
    for (; pages > 0; --pages) {
      Bytes page;
      append_unsigned(page, ++time_ns, 8, order);
      append_unsigned(page, events_a_page * 12, 4, order);
      for (std::size_t event = 0; event < events_a_page; ++event) {
        append_unsigned(page, join_event_header({2, 0}, order), 4, order);
        append_unsigned(page, 5, 8, order);
      }
      page.resize(small_pages.page_size);
      file << as_text(page);
    }
  }

  test::ScratchFolder folder;
  std::string path = folder.write("per_cpu/cpu0/trace_pipe_raw", "");
  SharedRings rings{TraceFolder{folder.path()}, small_pages};
  std::uint64_t time_ns = 0;
};

TEST_CASE_METHOD(MarkerBuffer, "each recording gets every page from its start, whichever reads it") {
  PageCounter early;
  PageCounter late;
  const auto first = rings.subscribe(0, 1 << 20);
  write_pages(2);
  const auto second = rings.subscribe(1, 1 << 20);
  for (auto* reader : {first.get(), second.get(), second.get()}) {
    write_pages(20);
    reader->drain(reader == first.get() ? early : late, UINT64_MAX);
  }
  first->drain(early, UINT64_MAX);
  REQUIRE(early.times.size() == 62);
  CHECK(std::ranges::is_sorted(early.times));
  CHECK(late.times == std::vector(early.times.begin() + 2, early.times.end()));
  CHECK(late.index == 1);
  CHECK(early.lost + late.lost == 0);
}

TEST_CASE_METHOD(MarkerBuffer, "a recording that lags is woken, and loses only its own pages, counted") {
  PageCounter quick;
  PageCounter slow;
  slow.index = 1;
  const auto first = rings.subscribe(0, 10 * used_page_size);
  const auto second = rings.subscribe(1, 10 * used_page_size);
  std::vector<int> waits;
  second->add_waits(waits);
  pollfd doorbell{waits.front(), POLLIN, 0};
  write_pages(50);
  CHECK(::poll(&doorbell, 1, 0) == 0);
  first->drain(quick, UINT64_MAX);
  CHECK(::poll(&doorbell, 1, 0) == 1);
  second->drain(slow, UINT64_MAX);
  CHECK(::poll(&doorbell, 1, 0) == 0);
  CHECK(quick.times.size() == 50);
  CHECK(slow.times.size() == 10);
  CHECK(slow.lost == 40 * events_a_page);
}

}  // namespace
}  // namespace sonde
