#include <algorithm>

#include "tests/host/code/listing/assembled.hpp"

namespace sonde::test {
namespace {

struct ArmOrder {
  std::string assembler;
  std::string linker;
};

// Little-endian, BE8 and BE32.
const std::vector<ArmOrder> arm_orders{{"", ""}, {" -EB", " -EB --be8"}, {" -EB", " -EB"}};

struct AssembledArm : Assembled {
  AssembledArm(const ArmOrder& order, bool is_thumb, const std::string& body)
      : Assembled{"arm-linux-gnueabihf-as -W -march=armv8-a -mfpu=neon-fp-armv8" + order.assembler,
                  "arm-linux-gnueabihf-ld" + order.linker,
                  std::string{".syntax unified\n"} + (is_thumb ? ".thumb\n" : ".arm\n") + body},
        function{start, file.symbol_value("end_of_f").value() - start, "f", false, is_thumb} {
    listing = lister->list(function);
  }

  isa::Listing without_symbols() const { return Lister::of(file, nullptr)->list(function); }

  ElfFunction function;
};

std::vector<std::string> arm_text(const isa::Listing& listing) {
  std::vector<std::string> lines;
  for (const auto& item : listing.items)
    lines.push_back(item.mnemonic + (item.operands.empty() ? "" : " ") + item.operands);
  return lines;
}

}  // namespace

TEST_CASE("ARM and Thumb-2 instructions have their effects, in each byte order") {
  const auto order = GENERATE(from_range(arm_orders));
  const bool is_thumb = GENERATE(false, true);
  CAPTURE(order.linker, is_thumb);
  const std::vector<Expected> lines{
      {"push {r4, r7, lr}", "store4 r13-12 = r4; store4 r13-8 = r7; store4 r13-4 = r14; r13 = r13-12"},
      {"movw r3, #0x1234", "r3 = 4660"},
      {"movt r3, #2", "r3 high = 2"},
      {"mov r8, r1", "r8 = r1"},
      {"sub r0, r1, #24", "r0 = r1-24"},
      {"add r0, r1, r2, lsl #3", "r0 = r1+r2*8"},
      {"sub r0, r1, r2, lsl #2", "r0 = r1+r2*-4"},
      {"add r0, r1, r2, lsr #3", "r0 = r1+r2*0"},
      {"rsb r0, r1, r2", "r0 = r2+r1*-1"},
      {"rsb r0, r1, r1, lsl #3", "r0 = number"},
      {"lsls r0, r1, #4", "r0 = r1*16"},
      {"lsl r9, r1, #2", "r9 = r1*4"},
      {"lsrs r0, r1, #4", "r0 = number"},
      {"asr r9, r1, r2", "r9 = number"},
      {"lsls r0, r0, r2", "r0 = number"},
      {"muls r0, r1, r0", "r0 = number"},
      {"mul r9, r1, r2", "r9 = number"},
      {"umull r0, r1, r2, r3", "r0 = number; r1 = number"},
      {"udiv r0, r1, r2", "r0 = number"},
      {"mla r0, r1, r1, r3", "r0 = r3+r1*0"},
      {"smlabb r0, r1, r1, r3", "r0 = r3+r1*0"},
      {"uxtab r0, r1, r2", "r0 = r1+r2*0"},
      {"uxtb r0, r1", "r0 = number"},
      {"sxth r9, r1", "r9 = number"},
      {"ubfx r0, r1, #3, #5", "r0 = number"},
      {"clz r0, r1", "r0 = number"},
      {"and r0, r1, #255", "r0 = number"},
      {"and r0, r1, r2", "r0 = ?"},
      {"bic r0, r1, #7", "r0 = ?"},
      {"bfc r0, #0, #12", "r0 = ?"},
      {"rev r9, r1", "r9 = ?"},
      {"adc r0, r1, #0", "r0 = ?"},
      {"vmov r0, r1, d0", "r0 = ?; r1 = ?"},
      {"mrc p15, 0, r2, c13, c0, 3", "r2 = tp"},
      {"mrc p15, 0, r2, c13, c0, 2", "r2 = ?"},
      {"svc 0", "r0 = ?"},
      {"ldrsh r0, [r1, #-6]", "r0 = load2 r1-6"},
      {"strb r0, [r1, r2, lsl #1]", "store1 r1+r2*2 = r0"},
      {"ldr r1, [r1, r2]", "r1 = load4 r1+r2"},
      {"ldr r0, [r1, #4]!", "r0 = load4 r1+4; r1 = r1+4"},
      {"strh r0, [r1], #-2", "store2 r1 = r0; r1 = r1-2"},
      {"ldrd r2, r3, [r1, #8]", "r2 = load4 r1+8; r3 = load4 r1+12"},
      {"ldm r0, {r0, r1}", "r0 = load4 r0; r1 = load4 r0+4"},
      {"vldr d0, [r1, #16]", "_ = load8f r1+16"},
      {"vstr s0, [r1, #-4]", "store4f r1-4 = _"},
      {"vpush {d8-d9}", "store8f r13-16 = _; store8f r13-8 = _; r13 = r13-16"},
      {"vld1.32 {d0-d1}, [r1]!", "_ = load16 r1; r1 = r1+16"},
      {"vst2.16 {d0[1], d1[1]}, [r1], r2", "store4 r1 = _; r1 = r1+r2"},
      {"vld1.32 {d0[]}, [r1]", "_ = load4 r1"},
      {"ldrex r0, [r1]", "r0 = load4 r1"},
      {"strexb r2, r0, [r1]", "store1 r1 = r0; r2 = number"},
      {"strexd r0, r2, r3, [r1]", "store4 r1 = r2; store4 r1+4 = r3; r0 = number"},
      {"ldah r0, [r1]", "r0 = load2 r1"},
      {"stl r0, [r1]", "store4 r1 = r0"},
      {"pld [r1, #64]", "_ = load0 r1+64"},
      {"pld [r1, r2]", "_ = load0 r1+r2"},
      {"dmb ish", ""},
      {"bne f", "jump 0x10000?"},
      {"blx r3", "call"},
      {"bx r3", "jump"},
      {"bx lr", "leave"},
      {"pop {r4, pc}", "r4 = load4 r13; _ = load4 r13+4; r13 = r13+8; leave"},
      {"udf #0", "stop"},
  };
  check_effects(AssembledArm{order, is_thumb, source_of(lines)}.listing, lines);
}

TEST_CASE("ARM code has register steps, the PC as an operand, and tables of addresses and of branches") {
  const std::vector<Expected> lines{
      {"ldr r3, [pc, r3]", "r3 = load4 r3+65544"},
      {"add r3, pc, r3", "r3 = r3+65548"},
      {"ldr r0, [r1], r2, lsl #2", "r0 = load4 r1; r1 = r1+r2*4"},
      {"strh r0, [r1, -r2]!", "store2 r1+r2*-1 = r0; r1 = r1+r2*-1"},
      {"ldr r0, [r1, r2, lsr #8]", "r0 = load4 r1+r2*0"},
      {"mov lr, pc", "r14 = 65564"},
      {"bx r3", "call"},
      {"cmp r0, #1", ""},
      {"ldrls pc, [pc, r0, lsl #2]", "_ = load4 r0*4+65576; jump 0x10030 0x10034?"},
      {"b 1f", "jump 0x10030"},
      {".word 1f", "data"},
      {".word 2f", "data"},
      {"1: cmp r1, #1", ""},
      {"2: addls pc, pc, r1, lsl #2", "jump 0x1003c 0x10040?"},
      {"bxeq lr", "leave?"},
      {"b 1b", "jump 0x10030"},
      {"b 2b", "jump 0x10034"},
      {"3: .word 0xe1a00000", "data"},
      {"ldr r0, 3b", "r0 = load4 65604"},
      {".inst 0xffffffff", "undecoded"},
  };
  const AssembledArm code{GENERATE(from_range(arm_orders)), false, source_of(lines)};
  check_effects(code.listing, lines);
  check_effects(code.without_symbols(), lines);
  CHECK(arm_text(code.listing).at(17) == ".word 0xe1a00000");
  CHECK(arm_text(code.listing).at(18) == "ldr r0, [pc, #-0xc]  ; =0xe1a00000");
  CHECK(arm_text(code.listing).at(19) == ".inst 0xffffffff");
}

TEST_CASE("Thumb code has its literals and the tables of TBB and TBH as data") {
  const std::vector<Expected> lines{
      {"cmp r0, #2", ""},
      {"ldr r3, 4f", "r3 = load4 65568"},
      {"add r3, pc", "r3 = r3+65544"},
      {"tbb [pc, r0]", "_ = load1 r0+65546; jump 0x1000e 0x10016 0x10018"},
      {"0: .byte (1f - 0b) / 2", "data"},
      {".byte (2f - 0b) / 2", "data"},
      {".byte (3f - 0b) / 2", "data"},
      {".byte 0", "data"},
      {"1: tbh [pc, r1, lsl #1]", "_ = load2 r1*2+65554; jump 0x10018 0x10016"},
      {"0: .short (3f - 0b) / 2", "data"},
      {".short (2f - 0b) / 2", "data"},
      {"2: adr r2, 5f", "r2 = 65572"},
      {"3: vld1.8 {d0}, [r2]", "_ = load8 r2"},
      {"bx lr", "leave"},
      {"nop", "padding"},
      {"4: .word 0xbf08bf08", "data"},
      {"5: .word 1", "data"},
      {".word 2", "data"},
  };
  const AssembledArm code{GENERATE(from_range(arm_orders)), true, source_of(lines)};
  check_effects(code.listing, lines);
  check_effects(code.without_symbols(), lines);
}

TEST_CASE("an IT block gives its conditions to the effects and to the text, and to nothing after it") {
  const AssembledArm code{GENERATE(from_range(arm_orders)), true,
                          "itete gt\n addgt r0, #1\n .inst.w 0xffffffff\n cmpgt r1, r2\n pople {pc}\n adds r0, #1\n"
                          ".inst.n 0xbf04\n .short 0\n adds r0, #1"};
  const std::vector<std::string> text{"itete gt",    "addgt r0, #1", ".inst.w 0xffffffff", "cmpgt r1, r2", "pople {pc}",
                                      "adds r0, #1", "itt eq",       ".short 0x0000",      "adds r0, #1"};
  CHECK(arm_text(code.listing) == text);
  const auto at = [&](std::size_t position) {
    const auto& instruction = code.listing.items.at(position).instruction;
    return std::pair{instruction.condition.value_or(14) + 0, instruction.sets_flags};
  };
  CHECK(at(1) == std::pair{12, false});
  CHECK(at(3) == std::pair{12, true});
  CHECK(at(4) == std::pair{13, false});
  CHECK(at(5) == std::pair{14, true});
  CHECK(at(8) == std::pair{14, true});

  // A function that is cut off inside the block, and in the middle of an instruction.
  auto part = code.function;
  part.size = 7;
  CHECK(arm_text(code.lister->list(part)) ==
        std::vector<std::string>{"itete gt", "addgt r0, #1", ".short 0xffff", ".byte 0xff"});
  part.address += 12;
  part.size = 2;
  CHECK(arm_text(code.lister->list(part)) == std::vector<std::string>{"adds r0, #1"});
}

}  // namespace sonde::test
