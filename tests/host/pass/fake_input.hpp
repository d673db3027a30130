#pragma once

#include <functional>

#include "host/formats/input.hpp"
#include "tests/host/model/records.hpp"

namespace sonde::test {

// Hand-written records, as from a 32-bit ARM device with a small kernel.
class FakeInput final : public Input {
 public:
  static constexpr std::string_view small_kernel =
      "c0000000 T entry\nc0000100 T copy\nc0000200 T idle\nc0000300 T end\n";

  explicit FakeInput(std::vector<Record> records, std::string_view kallsyms = small_kernel)
      : records_{std::move(records)} {
    device_.arch = "armv7l";
    device_.word_size = WordSize::bits32;
    device_.page_size = 4096;
    device_.cpus = 2;
    device_.counters = {"cpu-clock", "page-faults"};
    kernel_symbols_.add(kallsyms);
    catalog_ = std::make_unique<EventCatalog>(TargetAbi{WordSize::bits32, std::endian::little}, 4096, kernel_symbols_);
    status_.complete = true;
  }

  const Record* next() override {
    if (before_next) before_next();
    return position_ < records_.size() ? &records_[position_++] : nullptr;
  }
  std::string_view format_name() const override { return "fake"; }
  using Input::announce_change;
  ReadStatus& writable_status() { return status_; }
  Skipped& writable_skipped() { return skipped_; }
  const Need& need() const { return need_; }

  std::function<void()> before_next;

 private:
  std::vector<Record> records_;
  std::size_t position_ = 0;
};

}  // namespace sonde::test
