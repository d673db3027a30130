#pragma once

#include <deque>

#include "host/commands/report/profiler.hpp"
#include "tests/host/pass/fake_input.hpp"

namespace sonde::test {

// A profile of the thread "app". Each stack is written from its outermost frame, with the letters a to f for kernel
// functions and any later one for unknown code, and comes with its number of samples.
inline Profile profile_of_stacks(const std::vector<std::pair<std::string, int>>& stacks) {
  std::deque<Bytes> chains;
  std::vector<Record> records{at(1, 10, 10, ThreadNamed{"app"})};
  for (const auto& [letters, samples] : stacks) {
    const auto address_of = [](char letter) { return 0xc0000010 + static_cast<std::uint64_t>(letter - 'a') * 0x100; };
    Bytes& chain = chains.emplace_back();
    for (const char letter : std::string{letters.rbegin(), letters.rend()}) {
      append_unsigned(chain, address_of(letter), 8, std::endian::little);
    }
    for (int i = 0; i < samples; ++i) {
      records.push_back(at(2, 10, 10, sample_at(CpuMode::kernel, address_of(letters.back()), chain)));
    }
  }
  FakeInput input{
      std::move(records),
      "c0000000 T a\nc0000100 T b\nc0000200 T c\nc0000300 T d\nc0000400 T e\nc0000500 T f\nc0000600 T end\n"};
  return build_profile(input, {});
}

inline Sample leaving_at(std::uint64_t kernel_address) {
  Sample sample = sample_at(CpuMode::kernel, kernel_address);
  sample.leaves_cpu = true;
  return sample;
}

}  // namespace sonde::test
