#include "common/base/text.hpp"

#include <catch2/catch.hpp>

#include "common/base/typed_names.hpp"

namespace sonde {
namespace {

using Words = std::vector<std::string>;

TEST_CASE("a pattern names an event, a system or both") {
  for (const auto* pattern : {"sched:sched_switch", "sched/sched_switch", "sched", "sched:", "sched_switch", "all",
                              "*:*_switch", "SCHED:*"}) {
    CAPTURE(pattern);
    CHECK(event_matches(pattern, "sched", "sched_switch"));
  }
  for (const auto* pattern : {"", "sch", "switch", "irq:sched_switch", "sched:sched", "sched_switch:", "sched:all"}) {
    CAPTURE(pattern);
    CHECK_FALSE(event_matches(pattern, "sched", "sched_switch"));
  }
}

TEST_CASE("near names are few, and nearest first") {
  const Words known{"irq:softirq_entry",  "irq:softirq_exit",   "irq:softirq_raise", "irq:softirq_stop",
                    "sched:sched_switch", "sched:sched_wakeup", "sched:sched_waking"};
  CHECK(near_names("sched:sched_swich", known).at(0) == "sched:sched_switch");
  CHECK(near_names("irq:sched_switch", known).at(0) == "sched:sched_switch");
  CHECK(near_names("sched_wakin", known) == Words{"sched:sched_waking", "sched:sched_wakeup"});
  CHECK(near_names("shed", known) == Words{"sched"});
  CHECK(near_names("softirq", known).size() == 3);
  CHECK(near_names("kmalloc", known).empty());
}

TEST_CASE("a device's text cannot steer a terminal") {
  CHECK(printable("a\tb é € 😀") == "a\tb é € 😀");
  CHECK(printable("\x1b[2J\r\x7f") == "\\x1b[2J\\x0d\\x7f");
  CHECK(printable(std::string_view{"a\0z", 3}) == "a\\x00z");
  CHECK(printable("a\nz") == "a\\x0az");
  CHECK(printable("a\nz", Newlines::keep) == "a\nz");
  CHECK(printable("\xc2\x9b") == "\\xc2\\x9b");                    // A C1 control.
  CHECK(printable("\xc0\xaf") == "\\xc0\\xaf");                    // Overlong.
  CHECK(printable("\xed\xa0\x80") == "\\xed\\xa0\\x80");           // A surrogate.
  CHECK(printable("\xf4\x90\x80\x80") == "\\xf4\\x90\\x80\\x80");  // Past U+10FFFF.
  CHECK(printable("\xe2\x82") == "\\xe2\\x82");                    // Cut short, as a thread's name may be.
}

}  // namespace
}  // namespace sonde
