#include "host/code/isa/powerpc/translate.hpp"
#include "tests/host/code/listing/assembled.hpp"

namespace sonde::test {
namespace {

Assembled powerpc(WordSize size, std::endian order, const std::string& body) {
  const bool wide = size == WordSize::bits64;
  const bool big = order == std::endian::big;
  return {std::string{"powerpc-linux-gnu-as -mpower10 -many -mregnames"} + (wide ? " -a64" : " -a32") +
              (big ? " -mbig" : " -mlittle"),
          std::string{"powerpc-linux-gnu-ld --no-relax -m "} + (wide ? "elf64ppc" : "elf32ppclinux") +
              (big ? " -EB" : " -EL"),
          body};
}

void check_in_both_orders(WordSize size, const std::vector<Expected>& lines) {
  for (const auto order : {std::endian::big, std::endian::little}) {
    check_effects(powerpc(size, order, source_of(lines)).listing, lines);
  }
}

void check_in_every_abi(const std::vector<Expected>& lines) {
  check_in_both_orders(WordSize::bits32, lines);
  check_in_both_orders(WordSize::bits64, lines);
}

TEST_CASE("every member of PowerPC's add family is named, with its operands and its effect") {
  const std::vector<Expected> lines{
      {"add r3, r4, r5", "r3 = r4+r5"},
      {"add. r6, r7, r8", "r6 = r7+r8"},
      {"addo r9, r10, r11", "r9 = r10+r11"},
      {"addo. r31, r30, r29", "r31 = r30+r29"},
      {"add r3, r0, r5", "r3 = r0+r5"},
      {"addc r3, r4, r5", "r3 = r4+r5"},
      {"addc. r6, r7, r8", "r6 = r7+r8"},
      {"addco r9, r10, r11", "r9 = r10+r11"},
      {"addco. r31, r0, r29", "r31 = r0+r29"},
      {"adde r3, r4, r5", "r3 = ?"},
      {"adde. r6, r7, r8", "r6 = ?"},
      {"addeo r9, r10, r11", "r9 = ?"},
      {"addeo. r31, r0, r29", "r31 = ?"},
      {"addme r3, r4", "r3 = ?"},
      {"addme. r6, r7", "r6 = ?"},
      {"addmeo r9, r10", "r9 = ?"},
      {"addmeo. r31, r0", "r31 = ?"},
      {"addze r3, r4", "r3 = ?"},
      {"addze. r6, r7", "r6 = ?"},
      {"addzeo r9, r10", "r9 = ?"},
      {"addzeo. r31, r0", "r31 = ?"},
      {"addi r3, r4, 0x7fff", "r3 = r4+32767"},
      {"addi r0, r4, -0x8000", "r0 = r4-32768"},
      {"li r3, -1", "r3 = -1"},
      {"addis r3, r4, 2", "r3 = r4+131072"},
      {"addis r3, r4, -1", "r3 = r4-65536"},
      {"lis r3, 0x1002", "r3 = 268566528"},
      {"addic r3, r4, -8", "r3 = r4-8"},
      {"addic r3, r0, 8", "r3 = r0+8"},
      {"addic. r3, r4, 0x10", "r3 = r4+16"},
      {"addic. r3, r0, -1", "r3 = r0-1"},
      {"addex r3, r4, r5, 0", "r3 = ?"},
      {"addg6s r3, r4, r5", "r3 = number"},
      {"addpcis r3, 0x43", "r3 = 4456584"},  // 0x430000 past the next instruction, at 0x10088.
      {"mr r3, r4", "r3 = r4"},
      {"mr r0, r31", "r0 = r31"},
      {"mr. r3, r4", "r3 = r4"},
  };
  const auto size = GENERATE(WordSize::bits32, WordSize::bits64);
  const auto order = GENERATE(std::endian::big, std::endian::little);
  const auto code = powerpc(size, order, source_of(lines));
  REQUIRE(code.file.abi() == TargetAbi{size, order});
  check_effects(code.listing, lines);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    CHECK(code.listing.items[i].mnemonic + " " + code.listing.items[i].operands == lines[i].source);
  }
}

TEST_CASE("an RA of 0 is zero only where PowerPC says so, and a field that is no operand is not read") {
  check_in_every_abi({
      {"addi r3, 0, 8", "r3 = 8"},
      {"addis r3, 0, -1", "r3 = -65536"},
      {"lwz r3, 16(0)", "r3 = load4 16"},
      {"lwzx r3, 0, r5", "r3 = load4 r5"},
      {"lwzx r3, r5, r0", "r3 = load4 r5+r0"},
      {"isel r3, 0, r5, 2", "r3 = _ or r5"},
      {"isel r3, r4, r0, 2", "r3 = r4 or r0"},
      {"subf r3, r0, r5", "r3 = r5+r0*-1"},
      {".long 0x7c642994", "r3 = ?"},  // addze r3, r4 with 5 in RB.
  });
  CHECK(powerpc(WordSize::bits32, std::endian::big, ".long 0x7c642994").listing.items.at(0).operands == "r3, r4");
}

TEST_CASE("PowerPC's text has signed numbers and a base of zero as the source has them") {
  const std::string source =
      GENERATE("mulli r3, r4, -0x18", "subfic r3, r4, -1", "cmpwi r3, -1", "cmpdi cr7, r3, -0x8000",
               "cmplwi r3, 0xffff", "tweqi r3, -2", "lwzcix r3, 0, r5");
  const auto code = powerpc(WordSize::bits64, std::endian::big, source);
  CHECK(code.listing.items.at(0).mnemonic + " " + code.listing.items.at(0).operands == source);
}

TEST_CASE("PowerPC's loads and stores") {
  check_in_every_abi({
      {"lbz r3, -1(r4)", "r3 = load1 r4-1"},
      {"lhau r3, 2(r4)", "r3 = load2 r4+2; r4 = r4+2"},
      {"stwu r1, -32(r1)", "store4 r1-32 = r1; r1 = r1-32"},
      {"sthux r3, r4, r5", "store2 r4+r5 = r3; r4 = r4+r5"},
      {"ldu r3, -8(r4)", "r3 = load8 r4-8; r4 = r4-8"},
      {"lwa r3, 4(r4)", "r3 = load4 r4+4"},
      {"stdu r3, 16(r4)", "store8 r4+16 = r3; r4 = r4+16"},
      {"lfd f3, 8(r4)", "_ = load8f r4+8"},
      {"stfsux f3, r4, r5", "store4f r4+r5 = _; r4 = r4+r5"},
      {"lvx v3, 0, r5", "_ = load16 r5"},
      {"stxvd2x vs35, r4, r5", "store16 r4+r5 = _"},
      {"lwbrx r3, 0, r5", "_ = load4 r5; r3 = number"},
      {"lwarx r3, 0, r5", "r3 = load4 r5"},
      {"lwarx r3, 0, r5, 1", "r3 = load4 r5"},
      {"ldarx r3, r4, r5, 1", "r3 = load8 r4+r5"},
      {"lbarx r3, r4, r5", "r3 = load1 r4+r5"},
      {"stwcx. r3, 0, r5", "store4 r5 = r3"},
      {"dcbz r4, r5", "store0 r4+r5 = _"},
      {"dcbt 0, r5", "_ = load0 r5"},
  });
  const std::vector<Expected> big_endian_only{
      {"lmw r30, 8(r1)", "r30 = load4 r1+8; r31 = load4 r1+12"},
      {"stmw r30, -8(r1)", "store4 r1-8 = r30; store4 r1-4 = r31"},
      {"lswi r31, r4, 6", "r31 = load4 r4; r0 = load2 r4+4"},
  };
  check_effects(powerpc(WordSize::bits32, std::endian::big, source_of(big_endian_only)).listing, big_endian_only);
}

TEST_CASE("the e500's SPE is not taken for AltiVec") {
  const std::vector<Expected> lines{
      {"evldd 3, 8(4)", "undecoded"}, {"efdadd 3, 4, 5", "undecoded"}, {"mr 3, 4", "r3 = r4"}};
  check_effects(Assembled{"powerpc-linux-gnu-as -me500", "powerpc-linux-gnu-ld", source_of(lines)}.listing, lines);
}

TEST_CASE("PowerPC's newer displacement forms are translated, for a Capstone that has them") {
  const std::vector<Expected> lines{{"lxv vs35, -32(r4)", "_ = load16 r4-32"},
                                    {"stxv vs35, 48(r4)", "store16 r4+48 = _"},
                                    {"stxsd v3, 8(r4)", "store8f r4+8 = _"},
                                    {"lxssp v3, 4(r4)", "_ = load4f r4+4"},
                                    {"lq r6, 16(r4)", "_ = load16 r4+16; r6 = ?; r7 = ?"}};
  const auto code = powerpc(WordSize::bits64, std::endian::big, source_of(lines));
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto word = load<std::uint32_t>(code.listing.items.at(i).bytes.data(), std::endian::big);
    CHECK(describe(isa::powerpc::translate({word}, 0, WordSize::bits64)) == lines[i].effects);
  }
}

TEST_CASE("PowerPC's other arithmetic gives a stride, a number or nothing known") {
  check_in_every_abi({
      {"or r3, r4, r5", "r3 = ?"},
      {"slwi r3, r4, 3", "r3 = r4*8"},
      {"sldi r3, r4, 33", "r3 = r4*8589934592"},
      {"mulli r3, r4, -24", "r3 = r4*-24"},
      {"srwi r3, r4, 3", "r3 = number"},
      {"srdi r3, r4, 3", "r3 = number"},
      {"extsw r3, r4", "r3 = number"},
      {"mullw r3, r4, r5", "r3 = number"},
      {"andi. r3, r4, 7", "r3 = number"},
      {"clrldi r3, r4, 32", "r3 = number"},
      {"clrrdi r3, r4, 4", "r3 = ?"},
      {"subfe r3, r4, r5", "r3 = ?"},
      {"cmpw r3, r4", ""},
      {"nop", "padding"},
  });
  check_in_both_orders(WordSize::bits32, {{"clrrwi r3, r4, 4", "r3 = ?"}, {"clrlwi r3, r4, 24", "r3 = number"}});
  check_in_both_orders(WordSize::bits64, {{"clrrwi r3, r4, 4", "r3 = number"}});
}

TEST_CASE("ori adds only to the lis that it must follow") {
  check_in_every_abi({
      {"lis r3, 1", "r3 = 65536"},
      {"stw r3, 0(r4)", "store4 r4 = r3"},
      {"ori r3, r3, 0x8000", "r3 = r3+32768"},
      {"ori r3, r3, 0x8000", "r3 = ?"},
      {"lis r3, 1", "r3 = 65536"},
      {"1: ori r4, r3, 4", "r4 = ?"},
      {"bne 1b", "jump 0x10014?"},
      {"ori r4, r3, 0", "r4 = r3"},
  });
}

TEST_CASE("PowerPC's branches, LR and CTR") {
  check_in_every_abi({
      {"0: bcl 20, 31, 1f", "r32 = 65540"},
      {"1: mflr r30", "r30 = r32"},
      {"mtctr r9", "r33 = r9"},
      {"bdnz 0b", "r33 = number; jump 0x10000?"},
      {"bl 1b", "call 0x10004"},
      {"b 2f", "jump 0x10020"},
      {"bctrl", "call"},
      {"bctr", "jump"},
      {"2: beqlr", "leave?"},
      {"blr", "leave"},
      {"tweq r3, r4", ""},
      {"trap", "stop"},
      {"bcl 20, 31, 3f", "r32 = 65588; jump 0x10038"},
      {".long 0x38600000", "data"},
      {"3: .long 0", "undecoded"},
  });
}

TEST_CASE("jump tables and traceback tables are data, and a prefix takes its suffix with it") {
  check_in_both_orders(WordSize::bits64, {
                                             {"0: .long 0x06000000, 0x38600001", "undecoded"},  // pli r3, 1
                                             {"bctr", "jump 0x10000 0x10018"},
                                             {"1: .long 2f - 1b", "data"},
                                             {".long 0b - 1b", "data"},
                                             {".long 2f - 1b", "data"},
                                             {"2: .long 0", "undecoded"},  // glibc's abort.
                                             {"nop", "padding"},
                                             {"blr", "leave"},
                                             {".long 0", "data"},
                                             {".byte 0, 9, 0, 1", "data"},
                                             {".byte 0x80, 3, 0, 0", "data"},
                                         });
}

std::string fixed_text(const isa::Listing& listing) {
  isa::Instruction all;
  for (const auto& each : listing.fixed) all.effects.push_back({isa::Effect::Kind::set, each.number, each.value});
  return describe(all);
}

TEST_CASE("r2 and r13 are fixed as each PowerPC ABI says") {
  const auto small =
      powerpc(WordSize::bits32, std::endian::big, "lwz r3, x@sdarel(r13)\n.section .sdata,\"aw\"\nx: .long 1");
  const auto base = hex_column("powerpc-linux-gnu-nm " + small.path, "_SDA_BASE_", 1);
  CHECK(fixed_text(small.listing) == "r13 = " + std::to_string(base) + "; r2 = tp");

  const auto second = powerpc(WordSize::bits64, std::endian::little, "addis r2, r12, 2\naddi r2, r2, -16");
  CHECK(fixed_text(second.listing) == "r2 = 196592; r13 = tp");

  const auto path = "/usr/powerpc64-linux-gnu/lib/libc.so.6";
  const auto first = open_elf(path);
  const auto descriptor = hex_column(std::string{"powerpc-linux-gnu-nm -D "} + path, " puts@", 1);
  const auto got = hex_column(std::string{"powerpc-linux-gnu-objdump -h "} + path, " .got ", 4);
  const auto listing = Lister::of(first, nullptr)->list({descriptor, 64, "puts"});
  CHECK(fixed_text(listing) == "r2 = " + std::to_string(got + 0x8000) + "; r13 = tp");
  CHECK(listing.items.at(0).address ==
        hex_column(std::string{"powerpc-linux-gnu-nm -D --synthetic "} + path, " [.](_IO_)?puts", 1));
}

}  // namespace
}  // namespace sonde::test
