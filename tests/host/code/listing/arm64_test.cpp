#include "tests/host/code/listing/assembled.hpp"

namespace sonde::test {

TEST_CASE("arm64 instructions have their effects, in both byte orders") {
  const std::string order = GENERATE(" -EL", " -EB");
  const std::vector<Expected> lines{
      {"ldr x0, 1f", "r0 = load8 65544"},
      {"cbz x0, f", "jump 0x10000?"},
      {"1: .word 0x11223344", "data"},
      {".word 0x11223344", "data"},
      {"paciasp", ""},
      {"stp x29, x30, [sp, #-32]!", "store8 r31-32 = r29; store8 r31-24 = r30; r31 = r31-32"},
      {"adrp x1, f + 0x3000", "r1 = 77824"},
      {"add x1, x1, #0x10", "r1 = r1+16"},
      {"sub sp, sp, #1, lsl #12", "r31 = r31-4096"},
      {"mov x29, sp", "r29 = r31"},
      {"mov x2, x3", "r2 = r3"},
      {"mov w2, w3", "r2 = number"},
      {"add w2, w3, #1", "r2 = number"},
      {"mov x2, #-5", "r2 = -5"},
      {"mov w2, #-1", "r2 = 4294967295"},
      {"mov x2, #0xfff00", "r2 = 1048320"},
      {"movk x2, #7, lsl #16", "r2 high = 7"},
      {"movk x2, #7, lsl #32", "r2 = ?"},
      {"add x0, x1, w2, sxtw #3", "r0 = r1+r2*8"},
      {"add x0, x1, w2, uxtb", "r0 = r1+r2*0"},
      {"sub x0, x1, x2, lsl #4", "r0 = r1+r2*-16"},
      {"add x0, x1, x2, lsr #4", "r0 = r1+r2*0"},
      {"cmp x0, #4", ""},
      {"lsl x0, x1, #5", "r0 = r1*32"},
      {"sbfiz x0, x1, #3, #32", "r0 = r1*8"},
      {"sxtw x0, w1", "r0 = number"},
      {"lsr x0, x1, x2", "r0 = number"},
      {"and x0, x1, #0xff", "r0 = number"},
      {"and x0, x1, #-16", "r0 = ?"},
      {"mul x0, x1, x2", "r0 = number"},
      {"umaddl x0, w1, w2, x3", "r0 = r3+r1*0"},
      {"csel x0, x1, xzr, ne", "r0 = r1 or _"},
      {"cset x0, ne", "r0 = number"},
      {"cinc x0, x1, ne", "r0 = ?"},
      {"mrs x3, tpidr_el0", "r3 = tp"},
      {"mrs x3, cntvct_el0", "r3 = ?"},
      {"fmov x0, d1", "r0 = ?"},
      {"fmov d0, x1", ""},
      {"fcvtzs x0, d1", "r0 = number"},
      {"umov x0, v1.d[1]", "r0 = ?"},
      {"ldr w0, [x1, #12]", "r0 = load4 r1+12"},
      {"ldrsw x0, [x1, w2, uxtw #2]", "r0 = load4 r1+r2*4"},
      {"strb wzr, [x1], #1", "store1 r1 = _; r1 = r1+1"},
      {"ldur d0, [x1, #-8]", "_ = load8f r1-8"},
      {"ldp q0, q1, [x1, #32]", "_ = load16 r1+32; _ = load16 r1+48"},
      {"ld2 {v0.4s, v1.4s}, [x1], #32", "_ = load32 r1; r1 = r1+32"},
      {"st1 {v0.s}[1], [x1], x2", "store4 r1 = _; r1 = r1+r2"},
      {"ldaxr x0, [x1]", "r0 = load8 r1"},
      {"stlxp w4, x2, x3, [x1]", "store8 r1 = r2; store8 r1+8 = r3; r4 = number"},
      {"stlrh w0, [x1]", "store2 r1 = r0"},
      {"prfm pldl1keep, [x1, #64]", "_ = load0 r1+64"},
      {"ldadd w0, w2, [x1]", "undecoded"},
      {"ptrue p0.b", "undecoded"},
      {"blr x3", "call"},
      {"br x3", "jump"},
      {"autiasp", ""},
      {"retaa", "leave"},
      {"brk #1", "stop"},
  };
  const Assembled code{"aarch64-linux-gnu-as -march=armv8.3-a+sve" + order, "aarch64-linux-gnu-ld" + order,
                       source_of(lines)};
  check_effects(code.listing, lines);
  check_effects(Lister::of(code.file, nullptr)->list({Assembled::start, 4 * lines.size(), "f"}), lines);
  CHECK(code.listing.items.at(0).operands == "x0, #0x10008  ; =0x1122334411223344");
  CHECK(code.listing.items.at(2).operands == "0x11223344");
  CHECK(code.listing.items.at(4).mnemonic == "paciasp");
}

}  // namespace sonde::test
