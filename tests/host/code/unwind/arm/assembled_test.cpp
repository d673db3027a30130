#include "host/code/unwind/arm/code_map.hpp"
#include "tests/host/code/symbols/toolchain.hpp"
#include "tests/host/code/unwind/arm/cfi_oracle.hpp"

namespace sonde::test {
namespace {

const std::string assembler_tools = "arm-linux-gnueabihf-";

// Assembly that the entry point calls at "first". Its labels are stripped before it is read.
class Assembled {
 public:
  Assembled(const std::string& set, const std::string& code, const std::string& flags = "")
      : path_{folder_.path() + "/program"} {
    const auto source =
        folder_.write("program.s", ".syntax unified; .fpu vfpv3; ." + set +
                                       "; .globl _start; .type _start, %function; .type first, %function\n"
                                       "_start: mov lr, #0; pop {r1}; bl first; started: udf #0\n" +
                                       code + "\n");
    output_of(assembler_tools + "gcc -nostdlib -static " + flags + " " + source + " -o " + path_ + " && " +
              assembler_tools + "strip " + path_ + " -o " + path_ + ".stripped");
    file_.emplace(open_elf(path_ + ".stripped"));
    map_.emplace(*file_);
  }

  std::uint64_t address(const std::string& label) const {
    return hex_column(assembler_tools + "nm " + path_, " " + label + "$", 1) & ~std::uint64_t{1};
  }
  std::string before(const std::string& label) const { return describe(map_->before(address(label))); }
  std::string returning_to(const std::string& label, bool thumb) const {
    return describe(map_->during_call(address(label) + (thumb ? 1 : 0)));
  }
  bool follows_call(const std::string& label, bool thumb) const {
    return arm::call_precedes(*file_, address(label) + (thumb ? 1 : 0));
  }

 private:
  // The CFA, then the place of the return address.
  static std::string describe(const arm::FrameLayout* layout) {
    if (layout == nullptr) return "unknown";
    if (layout->kind == arm::FrameLayout::Kind::thread_entry) return "entry";
    const auto link = layout->registers[14];
    return "r" + std::to_string(layout->cfa_register) + "+" + std::to_string(layout->cfa_offset) +
           (link.place == arm::SavedRegister::Place::on_stack ? " at " : " in r") + std::to_string(link.at);
  }

  ScratchFolder folder_;
  std::string path_;
  std::optional<ElfFile> file_;
  std::optional<arm::CodeMap> map_;
};

}  // namespace

TEST_CASE("each step of a prologue and an epilogue has its own frame, in both sets and byte orders") {
  const std::string set = GENERATE("arm", "thumb");
  const std::string flags = GENERATE("", "-mbig-endian -mbe8", "-mbig-endian -mbe32");
  INFO(set << " " << flags);
  const Assembled code{set, R"(
      first: push {r2, r3}
      a: push {r4, lr}
      b: vpush {d8, d9}
      c: ldr r4, =70000; sub sp, sp, r4
      d: blx r0
      e: add sp, sp, r4; vpop {d8, d9}
      f: pop {r4, lr}
      g: add sp, #8
      h: bx lr)",
                       flags};
  CHECK(code.before("first") == "r13+0 in r14");
  CHECK(code.before("a") == "r13+8 in r14");
  CHECK(code.before("b") == "r13+16 at -12");
  CHECK(code.before("c") == "r13+32 at -12");
  CHECK(code.before("d") == "r13+70032 at -12");
  CHECK(code.returning_to("e", set == "thumb") == "r13+70032 at -12");
  CHECK(code.before("f") == "r13+16 at -12");
  CHECK(code.before("g") == "r13+8 in r14");
  CHECK(code.before("h") == "r13+0 in r14");
  CHECK(code.returning_to("started", set == "thumb") == "entry");

  CHECK(code.follows_call("e", set == "thumb"));
  CHECK(code.follows_call("started", set == "thumb"));
  CHECK_FALSE(code.follows_call("e", set != "thumb"));
  CHECK_FALSE(code.follows_call("f", set == "thumb"));
  CHECK(code.returning_to("f", set == "thumb") == "unknown");
}

TEST_CASE("a call that does not return lends its frame to nothing after it") {
  const std::string next = GENERATE("adds r0, #1; bx lr", "push {r4, lr}; blx r0; pop {r4, pc}",
                                    "ldr r3, [r0]; ldr r3, [r3, #8]; bx r3", "movs r1, #0; b first");
  INFO(next);
  const Assembled code{"thumb", "first: push {r4, r5, r6, lr}; blx r0\n next: " + next};
  CHECK(code.returning_to("next", true) == "r13+16 at -4");
  CHECK(code.before("next") == "r13+0 in r14");
}

TEST_CASE("a frame that depends on the flags is unknown, since samples do not hold them") {
  const Assembled code{GENERATE("arm", "thumb"), R"(
      first: push {r4, lr}; sub sp, #8; cmp r0, #0; itt eq
      a: addeq sp, #8
      b: popeq {r4, pc}
      c: add sp, #8; pop {r4, pc})"};
  CHECK(code.before("a") == "r13+16 at -4");
  CHECK(code.before("b") == "unknown");
  CHECK(code.before("c") == "r13+16 at -4");
}

TEST_CASE("a frame of the old call standard is followed through alloca and a call by MOV LR, PC") {
  const Assembled code{"arm", R"(
      first: mov ip, sp; push {r4, fp, ip, lr, pc}; sub fp, ip, #4; sub sp, sp, r0
      a: mov lr, pc; mov pc, r1
      b: sub sp, fp, #16
      c: ldm sp, {r4, fp, sp, pc})"};
  CHECK(code.before("a") == "r11+4 at -8");
  CHECK(code.returning_to("b", false) == "r11+4 at -8");
  CHECK(code.follows_call("b", false));
  CHECK(code.before("c") == "r13+20 at -8");
}

TEST_CASE("the thread that clone makes has no caller, and the one that made it has") {
  const Assembled code{"thumb", R"(
      first: push {r4, r7}; movs r7, #120; svc 0; cmp r0, #0; beq child
      parent: pop {r4, r7}; bx lr
      child: ldr r0, [sp, #4]; ldr ip, [sp], #8; blx ip
      done: movs r7, #1; svc 0)"};
  CHECK(code.before("parent") == "r13+8 in r14");
  CHECK(code.returning_to("done", true) == "entry");
}

TEST_CASE("the dynamic linker's resolver is entered with the link register pushed") {
  const Assembled code{"arm", R"(
      first: bx lr
      resolver: push {r0-r4}; bl first
      back: mov ip, r0; pop {r0-r4, lr}; bx ip)"};
  CHECK(code.before("resolver") == "r13+4 at -4");
  CHECK(code.returning_to("back", false) == "r13+24 at -4");
}

TEST_CASE("code that loses its return address has no frame") {
  const Assembled code{"thumb", "first: ldm r0, {r4, r5, lr}\n a: mov sp, r4; bx lr"};
  CHECK(code.before("first") == "r13+0 in r14");
  CHECK(code.before("a") == "unknown");
}

TEST_CASE("code that two paths reach with different frames has neither, as in glibc's longjmp") {
  const Assembled code{GENERATE("arm", "thumb"), R"(
      first: cmp r1, #0; beq b; push {r7}; sub sp, #12
      a: svc #0
      b: ldr r3, [r0]
      c: mov sp, r3; ldr lr, [r0, #4]; bx lr)"};
  CHECK(code.before("a") == "r13+16 in r14");
  CHECK(code.before("b") == "unknown");
  CHECK(code.before("c") == "unknown");
}

TEST_CASE("a computed goto leads to code that uses the link register as any other") {
  const Assembled code{"arm", R"(
      first: push {r4-r11, lr}; ldr r0, [r0]; bx r0
      a: mov sl, lr; blx r1; ldr r0, [r5]; bx r0
      b: mov r1, lr; pop {r4-r11, pc})"};
  CHECK(code.before("a") == "r13+36 at -4");
  CHECK(code.before("b") == "r13+36 at -4");
}

TEST_CASE("Thumb code that reads as ARM's vector instructions is still Thumb") {
  const Assembled code{"thumb", R"(
      first: bx lr; .balign 4
      unnamed: push {r4, r5, r6, lr}
      a: mov.w lr, #48384; movt lr, #13735; ldr r6, [r2]; ldr r3, [r0, #32]; pop {r4, r5, r6, pc})"};
  CHECK(code.before("a") == "r13+16 at -4");
}

TEST_CASE("a jump into an unrolled loop leads to code of the same instruction set") {
  const Assembled code{"arm", R"(
      .fpu neon
      first: mov ip, r0; add pc, pc, r3
      vld1.8 {d0}, [r1]!
      a: vst1.8 {d0}, [ip]!; vld1.8 {d0}, [r1]!
      b: vst1.8 {d0}, [ip]!; bx lr)"};
  CHECK(code.before("a") == "r13+0 in r14");
  CHECK(code.before("b") == "r13+0 in r14");
}

TEST_CASE("a switch without a bound is not read past its table") {
  const Assembled code{"thumb", R"(
      first: push {r4, lr}; cbz r1, other; tbb [pc, r0]
      table: .byte (a - table) / 2, (b - table) / 2
      other: movs r0, #3; pop {r4, pc}
      a: movs r0, #1; pop {r4, pc}
      b: movs r0, #2; pop {r4, pc})"};
  CHECK(code.before("other") == "r13+8 at -4");
  CHECK(code.before("a") == "r13+8 at -4");
  CHECK(code.before("b") == "r13+8 at -4");
}

}  // namespace sonde::test
