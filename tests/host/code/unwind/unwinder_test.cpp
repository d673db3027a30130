#include <set>

#include "tests/host/code/unwind/scene.hpp"

namespace sonde {
namespace {

using test::Scene;
constexpr auto sp = Scene::sp;

struct Amd64 : Scene {
  enum : unsigned { rax = 0, rbx = 1, rsp = 7, rip = 8 };
  Amd64() : Scene{"x86_64-linux-gnu-", "x86_64", assembly("x86_64.s")} {}
  std::uint64_t at(const std::string& label) const { return (*this)[label]; }
  Numbers in(const std::string& label, std::uint64_t base = 0) const {
    return {{rbx, base}, {rsp, sp}, {rip, at(label)}};
  }
};

TEST_CASE_METHOD(Amd64, "a register that a frame leaves alone reaches the caller that needs it") {
  CHECK(unwind(in("plain", sp + 16), {at("to_framed"), 0, 0, at("to_start")}) == "plain framed _start entry");
  CHECK(stack.methods == std::vector(3, UnwindMethod::cfi));
  CHECK(unwind({{rsp, sp}, {rip, at("plain")}}, {at("to_framed")}) == "plain framed lost_register");
}

TEST_CASE_METHOD(Amd64, "a slot below the stack pointer has been restored if it was popped, and else is lost") {
  const std::vector<std::uint64_t> words{at("to_framed"), 0, at("to_start")};
  CHECK(unwind(in("popped", sp + 8), words) == "popped framed _start entry");
  CHECK(unwind(in("in_red_zone", sp + 8), words) == "in_red_zone framed lost_register");
}

TEST_CASE_METHOD(Amd64, "an expression is evaluated, and an endless one is stopped") {
  const std::vector<std::uint64_t> words{at("to_plain"), at("to_start")};
  CHECK(unwind({{rax, 1}, {rsp, sp}, {rip, at("computed")}}, words) == "computed plain _start entry");
  CHECK(unwind({{rax, 2}, {rsp, sp}, {rip, at("computed")}}, words) == "computed _start entry");
  CHECK(unwind(in("endless"), words) == "endless no_rule");
}

TEST_CASE_METHOD(Amd64, "a stack that cannot be finished is cut, and gains no frame") {
  map(0x1000'0000, 0x1000, "/absent");
  map(0x2000'0000, 0x1000, "//anon");
  CHECK(unwind(in("bare"), {at("to_start")}) == "bare no_rule");
  CHECK(unwind(in("plain"), {at("no_call")}) == "plain not_after_call");
  CHECK(unwind(in("plain"), {0}) == "plain no_map");
  CHECK(unwind(in("plain"), {0x2000'0010}) == "plain anonymous_code");
  CHECK(unwind(in("plain"), {0x1000'0010}) == "plain no_file");
  CHECK(stack.unchecked_caller == TargetAddress{0x1000'0010});
  CHECK(unwind(in("plain"), {at("to_plain")}) == "plain plain stack_too_short");
  CHECK(unwind(in("plain", sp - 8), {at("to_framed")}) == "plain framed no_progress");
  CHECK(unwind(in("plain"), {}) == "plain no_stack");
  CHECK(unwind({{rip, at("plain")}}, {0}) == "no_registers");

  auto shed = sample(in("plain"), {});
  shed.user->stack_shed = true;
  CHECK(unwind(shed) == "plain stack_shed");
  device.arch = "riscv64";
  CHECK(unwind(in("plain"), {0}) == "no_unwinder");
}

TEST_CASE_METHOD(Amd64, "the depth is bounded") {
  std::vector<std::uint64_t> words(most_user_frames - 2, at("to_plain"));
  words.push_back(at("to_start"));
  CHECK(unwind(in("plain"), words).ends_with("plain _start entry"));
  words.insert(words.begin(), at("to_plain"));
  CHECK(unwind(in("plain"), words).ends_with("plain too_deep"));
  CHECK(stack.frames.size() == most_user_frames);
}

TEST_CASE_METHOD(Amd64, "the kernel's frames come first, and its own user frames stand if there is no copy") {
  Bytes chain;
  for (const auto word :
       {0 - std::uint64_t{128}, ~std::uint64_t{0} << 31, 0 - std::uint64_t{512}, at("plain"), at("no_call")}) {
    append_unsigned(chain, word, 8, std::endian::little);
  }
  auto in_kernel = sample(in("plain"), {at("to_start")});
  in_kernel.mode = CpuMode::kernel;
  in_kernel.call_chain = chain;
  CHECK(unwind(in_kernel) == "? plain _start entry");
  in_kernel.user->stack = {};
  CHECK(unwind(in_kernel) == "? plain framed open");
  in_kernel.user = UserState{};  // A kernel thread.
  in_kernel.call_chain = in_kernel.call_chain.first(16);
  CHECK(unwind(in_kernel) == "? open");
}

TEST_CASE_METHOD(Amd64, "a thread in the sigreturn call is still in its trampoline") {
  std::vector<std::uint64_t> words(22);
  words[20] = sp + 22 * 8;
  words[21] = at("plain");
  words.push_back(at("to_start"));
  auto returning = sample(in("after_restorer"), words);
  CHECK(unwind(returning) == "after_restorer no_rule");
  returning.mode = CpuMode::kernel;
  CHECK(unwind(returning) == "after_restorer plain _start entry");
}

TEST_CASE_METHOD(Amd64, "a trampoline has its own name even just after a call, with a copy or in the kernel's chain") {
  std::vector<std::uint64_t> words(23);
  words[0] = at("__restore_rt");
  words[21] = sp + 23 * 8;
  words[22] = at("plain");
  words.push_back(at("to_start"));
  CHECK(unwind(in("plain"), words) == "plain __restore_rt plain _start entry");
  CHECK(unwind(in_kernel({0 - std::uint64_t{512}, at("plain"), at("__restore_rt"), at("to_start")})) ==
        "plain __restore_rt _start open");
}

TEST_CASE_METHOD(Amd64, "a kernel symbol's first byte is its own, unless a call that ends the one before leads there") {
  kernel_symbols.add(
      "c0000000 T _stext\nc0000100 T arm_elf_read_implies_exec\nc0000140 t ret_fast_syscall\nc0000200 t __irq_svc\n"
      "c0000300 T sys_exit\nc0000340 T sys_read\nc0000400 T do_exit\nc0001000 T _etext\n");
  const auto names = [&](const std::vector<std::uint64_t>& chain) {
    unwind(in_kernel(chain));
    std::string text;
    for (const auto& frame : stack.frames) text.append(kernel_symbols.find(frame.instruction()).value().name) += " ";
    return text;
  };
  CHECK(names({0xc000'0410, 0xc000'0340, 0xc000'0140}) == "do_exit sys_exit ret_fast_syscall ");
  CHECK(names({0xc000'0210, 0xc000'0340, 0xc000'0141}) == "__irq_svc sys_read ret_fast_syscall ");
}

TEST_CASE_METHOD(Amd64, "a masked word that a rule needs gives a cut, and never a caller") {
  device.masks_stacks = true;
  // With the true count in rax, the caller is _start.
  CHECK(unwind({{rax, 0}, {rsp, sp}, {rip, at("computed")}}, {at("to_plain"), at("to_start")}) == "computed masked");
  CHECK(unwind(in("plain"), {at("to_framed"), at("to_start")}) == "plain framed masked");
  CHECK(unwind(in("plain"), {0}) == "plain masked");
  CHECK(unwind(in("plain"), {2}) == "plain anonymous_code");

  // A handler on another stack. The saved stack pointer is masked, and the saved program counter is not.
  std::vector<std::uint64_t> words(23);
  words[0] = at("__restore_rt");
  words[22] = at("plain");
  CHECK(unwind(in("plain"), words) == "plain __restore_rt plain stack_too_short");
}

struct Thumb : Scene {
  explicit Thumb(const std::string& inputs = assembly("arm.s")) : Scene{"arm-linux-gnueabihf-", "armv7l", inputs} {
    options.code = false;
  }
  std::uint64_t to(const std::string& function) const { return (*this)["to_" + function] | 1; }
  Numbers called_by(const std::string& function, std::uint64_t pc = 0) const {
    return {{7, sp + 12}, {13, sp}, {14, to(function)}, {15, pc != 0 ? pc : (*this)["leaf"]}};
  }
  // The return address of _start, at that many bytes.
  std::vector<std::uint64_t> start_at(std::size_t offset) const {
    std::vector<std::uint64_t> words(offset / 4);
    words.push_back(to("start"));
    return words;
  }
};

TEST_CASE("every form of exidx entry leads to the caller") {
  Thumb scene;
  const std::map<std::string, std::size_t> offsets{
      {"short_form", 12}, {"long_form", 0x41c}, {"third_model", 4}, {"own_routine", 28}, {"frame_pointer", 20}};
  for (const auto& [function, offset] : offsets) {
    CHECK(scene.unwind(scene.called_by(function), scene.start_at(offset)) == "leaf " + function + " _start entry");
    CHECK(scene.stack.methods == std::vector{UnwindMethod::cfi, UnwindMethod::exidx, UnwindMethod::stub});
    CHECK(value_of(scene.stack.frames.at(1).address) == scene.to(function) - 1);
  }
  CHECK(scene.unwind(scene.called_by("realigned"), {sp + 16, scene.to("third_model"), 0, 0, 0, scene.to("start")}) ==
        "leaf realigned third_model _start entry");
  CHECK(scene.unwind(scene.called_by("refuses"), scene.start_at(0)) == "leaf refuses no_rule");
  CHECK(scene.unwind(scene.called_by("no_table"), scene.start_at(0)) == "leaf no_table no_rule");
}

TEST_CASE("ARM's kernel pages are unwound without their bytes") {
  Thumb scene;
  CHECK(scene.unwind(scene.called_by("third_model", 0xffff'0fc4), scene.start_at(4)) == "? third_model _start entry");
  CHECK(scene.unwind(scene.called_by("third_model", 0xffff'0f70), scene.start_at(20)) == "? third_model _start entry");

  scene.map(0x6000'0000, 0x1000, "[sigpage]");
  const std::size_t info_words = GENERATE(0U, 32U);
  std::vector<std::uint64_t> words(info_words + 24);
  words[info_words] = info_words == 0 ? 0x5ac3'c35a : 0;
  words[info_words + 8 + 13] = sp + 4 * words.size();
  words[info_words + 8 + 14] = scene.to("start");
  words[info_words + 8 + 15] = scene["leaf"];
  CHECK(scene.unwind({{13, sp}, {14, 0x6000'0409}, {15, scene["leaf"]}}, words) == "leaf ? leaf _start entry");
}

TEST_CASE("the CFI of a discarded function is not applied to others") {
  const auto [packing, sign] = GENERATE(table<std::string, std::string>(
      {{"none", ".debug_frame"}, {"zlib", "ZLIB"}, {"zlib-gnu", ".zdebug_frame"}, {"zstd", "ZSTD"}}));
  CAPTURE(packing);
  Scene scene{"arm-linux-gnueabihf-", "armv7l",
              Scene::assembly("discarded.s") + " -marm -Wl,--gc-sections,--compress-debug-sections=" + packing};
  REQUIRE_THAT(test::output_of("readelf -tW " + scene.path()), Catch::Contains(sign));
  CHECK(scene.unwind({{13, sp}, {14, scene["to_start"]}, {15, scene["leaf"]}}, {0, scene["again"]}) ==
        "leaf _start entry");
}

TEST_CASE("ARM32 CFI that lacks an epilogue does not skip a frame") {
  Scene scene{"arm-linux-gnueabihf-", "armv7l", Scene::assembly("stale_epilogue.s") + " -marm"};
  const auto outer = scene["to_outer"];
  const auto start = scene["to_start"];
  CHECK(scene.unwind({{13, sp}, {15, scene["body"]}}, {0, 0, 0, outer, 0, start}) == "body outer _start entry");
  CHECK(scene.stack.methods.at(0) == UnwindMethod::cfi);
  CHECK(scene.unwind({{13, sp}, {15, scene["leaving"]}}, {0, outer, 0, start}) == "leaving outer _start entry");
  CHECK(scene.unwind({{11, sp}, {13, sp}, {14, outer}, {15, scene["left"]}}, {0, start}) == "left outer _start entry");
}

TEST_CASE("an exidx entry is not applied to a later function that has none") {
  Scene scene{"arm-linux-gnueabihf-", "armv7l", Scene::assembly("mixed_tables.s") + " -marm"};
  const auto start = scene["to_start"];
  const auto unwind = [&](const std::string& label, const std::vector<std::uint64_t>& words) {
    return scene.unwind({{13, sp}, {14, scene[label]}, {15, scene["leaf"]}}, words);
  };
  // Where the entry would look, the larger frame holds a stale return address.
  CHECK(unwind("to_larger", {0, 0, 0, scene["to_listed"], 0, start}) == "leaf larger _start entry");
  CHECK(unwind("to_smaller", {0, start, 0, 0}) == "leaf smaller _start entry");
  CHECK(unwind("to_listed", {0, 0, 0, start}) == "leaf listed _start entry");
  CHECK(scene.stack.methods.at(1) == UnwindMethod::exidx);
}

TEST_CASE("in ARM32's floating-point trap the instruction before the program counter has not run") {
  Scene scene{"arm-linux-gnueabihf-", "armv7l", Scene::assembly("float_trap.s")};
  scene.kernel_symbols.add("c0000000 T _stext\nc0000100 t __und_usr\nc0000200 T __do_softirq\nc0001000 T _etext\n");
  constexpr std::uint64_t trap = 0xc000'0110, softirq = 0xc000'0210, nameless = 0xd000'0000;
  const auto outer = scene["to_outer"] | 1;
  const auto start = scene["to_start"] | 1;
  const auto unwind = [&](std::uint64_t kernel, std::uint64_t pc, std::uint64_t link,
                          const std::vector<std::uint64_t>& words) {
    return scene.unwind(scene.in_kernel({kernel}, scene.sample({{13, sp}, {14, link}, {15, pc}}, words)));
  };
  const std::vector<std::uint64_t> without_d8{0, outer, 0, start};
  const std::vector<std::uint64_t> with_d8{0, 0, 0, outer, 0, start};
  CHECK(unwind(trap, scene["pushed"], outer, without_d8) == "? pushing outer _start entry");
  CHECK(unwind(trap, scene["pushing"] + 2, outer, without_d8) == "? pushing outer _start entry");
  CHECK(unwind(trap, scene["pushing"], outer, without_d8) == "? pushing outer _start entry");
  CHECK(unwind(trap, scene["popped"], 0, with_d8) == "? popping outer _start entry");
  CHECK(unwind(softirq, scene["pushed"], outer, with_d8) == "? pushed outer _start entry");
  CHECK(unwind(nameless, scene["pushed"], outer, without_d8) == "? pushing outer _start entry");
  CHECK(unwind(nameless, scene["popped"], 0, with_d8) == "? popping outer _start entry");

  // Either of two instructions may have trapped.
  CHECK(unwind(trap, scene["second"], outer, without_d8) == "? first outer _start entry");
  CHECK(unwind(trap, scene["second"], outer, with_d8) == "? second outer _start entry");
  CHECK(unwind(trap, scene["second"], 0, without_d8) == "? second in_trap");
}

// There is no PowerPC64 guest, so the program samples itself under qemu-user, on any instruction.
TEST_CASE("PowerPC64 stacks lead through the chain to the entry", "[optional]") {
  if (!test::has_toolchain("powerpc64le-linux-gnu-")) return;
  Scene scene{"powerpc64le-linux-gnu-", "ppc64le",
              "-O2 -fno-exceptions -fno-optimize-sibling-calls " + test::source_path("tests/guest/programs/chain.cpp") +
                  " " + test::source_path("tests/host/code/unwind/specimens/sampler.cpp")};
  const auto output = test::output_of("qemu-ppc64le -singlestep " + scene.path() + " calls 3>&1 >/dev/null");
  std::set<std::uint64_t> places;
  int whole = 0;
  int in_chain = 0;
  for (auto rest = as_bytes(output); !rest.empty();) {
    const auto size = static_cast<std::size_t>(load<std::uint64_t>(&rest[37 * 8], std::endian::little));
    auto sample = scene.sample({}, {});
    sample.user = {WordSize::bits64, (std::uint64_t{1} << 37) - 1, rest.first(37 * 8), rest.subspan(38 * 8, size)};
    rest = rest.subspan(38 * 8 + size);
    const auto text = scene.unwind(sample);
    places.insert(value_of(scene.stack.frames.at(0).address));
    whole += scene.stack.reaches_entry ? 1 : 0;
    in_chain += text.find("c b a main __libc_start_call_main __libc_start_main") != std::string::npos ? 1 : 0;
    // All that may be lost is a register that was saved in the red zone.
    if (!scene.stack.reaches_entry) CHECK_THAT(text, Catch::EndsWith("lost_register"));
  }
  CHECK(places.size() > 100);
  CHECK(whole >= 570);
  CHECK(in_chain >= 540);
}

}  // namespace
}  // namespace sonde
