#include "host/code/unwind/quick_step.hpp"

#include <random>

#include <catch2/catch.hpp>

namespace sonde::unwind {
namespace {

TEST_CASE("a quick step either does what a full one does, or nothing") {
  const Isa& isa = *GENERATE(&arm_isa(), &arm64_isa(), &i386_isa(), &x86_64_isa(), &s390x_isa());
  const auto order = GENERATE(std::endian::little, std::endian::big);
  const std::uint64_t start = GENERATE(0U, 0x7000U, 0xffff'ff80U);
  std::minstd_rand random{1};
  const auto offset = [&] { return static_cast<std::int32_t>(random() % 24) * 4 - 72; };
  const auto slot = [&] { return static_cast<std::uint8_t>(random() % isa.dwarf_numbers.size()); };
  Bytes bytes(256);
  for (auto& byte : bytes) byte = static_cast<std::uint8_t>(random());

  int taken = 0;
  int wrong = 0;
  for (int round = 0; round < 3000; ++round) {
    Rule rule;
    rule.cfa_slot = random() % 2 == 0 ? isa.sp : slot();
    rule.cfa_offset = offset() + 80 + isa.cfa_bias;
    rule.return_address = RegisterRule::at_cfa(offset());
    for (auto count = random() % 4; count > 0; --count) rule.saved.push_back({slot(), RegisterRule::at_cfa(offset())});
    const CopiedStack stack{start, {bytes, {isa.word_size, order}}, random() % 2 == 0};
    Registers before;
    before.set(isa.sp, start + random() % 32 * 4);
    for (int count = 0; count < 12; ++count) before.set(slot(), start + random() % 32 * 4);
    before.uncopied = random() & ~before.known;

    Registers full = before;
    Registers quick = before;
    const auto reason = step(isa, rule, stack, full);
    const auto quick_rule = QuickRule::of(isa, rule);
    const bool stepped = quick_rule && quick_rule->step(isa, stack, quick);
    const Registers& expected = stepped ? full : before;
    taken += stepped ? 1 : 0;
    if ((stepped && reason) || quick.values != expected.values || quick.known != expected.known ||
        quick.uncopied != expected.uncopied) {
      ++wrong;
    }
  }
  CHECK(wrong == 0);
  CHECK(taken > 30);
}

}  // namespace
}  // namespace sonde::unwind
