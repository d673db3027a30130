#include <catch2/catch.hpp>

#include "tests/host/decode/ftrace/test_event.hpp"

namespace sonde::test {
namespace {

constexpr std::string_view some_symbols =
    "c0001000 T caller\nc0001100 T callee\nc0001200 T tracing_mark_write\nc0001300 T z\n";

}  // namespace

using namespace std::string_view_literals;

TEST_CASE("bputs reads its pointer at the recorder's width") {
  TestEvent event{GENERATE(from_range(all_abis)), "ftrace", "bputs"};
  event.symbols.add(some_symbols);
  event.word("unsigned long ip", 0xc0001004).word("const char * str", 0xc0a01234).raw("\xde\xad\xbe\xef");
  CHECK(event.text("") == "caller: <unknown:string@0xc0a01234>");
  event.catalog.add_printk_formats("0xc0a01234 : \"RT throttling activated\\n\"\n");
  CHECK(event.text("") == "caller: RT throttling activated");
}

TEST_CASE("a marker's text is kept as it is") {
  const auto message = GENERATE(as<std::string>{}, "plain", "100%s \"q\"", "\xff\xfe", "a\nb", std::string(1000, 'x'));
  const auto* ending = GENERATE("", "\n");
  TestEvent event{GENERATE(from_range(all_abis)), "ftrace", "print"};
  event.symbols.add(some_symbols);
  event.word("unsigned long ip", 0xc0001200).declare("char buf[]", 0).raw(message + ending).raw("\0old"sv);
  CHECK(event.text("") == "tracing_mark_write: " + message);
}

TEST_CASE("bprint unpacks trace_printk's arguments") {
  TestEvent event{GENERATE(from_range(all_abis)), "ftrace", "bprint"};
  event.symbols.add(some_symbols);
  event.catalog.add_printk_formats("0x5000 : \"%c %hd %lld %s %*d %lx %pS %pI4 %hhu%%\\n\"\n");
  event.word("unsigned long ip", 0x1234).word("const char * fmt", 0x5000).declare("u32 buf[]", 0);
  const auto word = event.abi.word_bytes();
  event.raw("x?").raw(0xfffe, 2).raw(1ULL << 40, 8).raw("ab\0?"sv).raw(3, 4).raw(7, 4);
  event.raw(0xbeef, word).raw(0xc0001104, word).raw("1.2.3.4\0"sv);
  const std::string start = "0x00001234: x -2 1099511627776 ab   7 beef callee+0x4/0x100 1.2.3.4 ";
  CHECK(event.text("") == start + "<damaged>");
  CHECK_FALSE(event.whole);
  CHECK(event.raw(99, 1).text("") == start + "99%");
}

TEST_CASE("raw_data prints its bytes") {
  TestEvent event{big32, "ftrace", "raw_data"};
  CHECK(event.number("unsigned int id", 4, 0x2a).declare("char buf[]", 0).raw("\0\xff"sv).text("") ==
        "# 2a buf: 00 ff");
}

TEST_CASE("a stack has as many frames as its record holds") {
  const auto abi = GENERATE(from_range(all_abis));
  const auto word = abi.word_bytes();
  TestEvent kernel{abi, "ftrace", "kernel_stack"};
  kernel.symbols.add(some_symbols);
  kernel.number("int size", 4, GENERATE(2U, 1000U), true).declare("unsigned long caller[8]", 8 * word);
  CHECK(kernel.raw(0xc0001104, word).raw(0xc0001008, word).text("") == "<stack trace>\n => callee\n => caller");
  CHECK(kernel.whole);

  TestEvent user{abi, "ftrace", "user_stack"};
  user.number("unsigned int tgid", 4, 1).declare("unsigned long caller[8]", 8 * word);
  CHECK(user.raw(0x10abc, word).raw(0, word).raw(5, word).text("") ==
        "<user stack trace>\n =>  " + user.by_size("<00010abc>", "<0000000000010abc>"));
}

TEST_CASE("the function tracers name their functions") {
  const auto abi = GENERATE(from_range(all_abis));
  TestEvent function{abi, "ftrace", "function"};
  function.symbols.add(some_symbols);
  function.word("unsigned long ip", 0xc0001100).word("unsigned long parent_ip", 0xc0001010);
  CHECK(function.text("") == "callee <-caller");

  TestEvent entry{abi, "ftrace", "funcgraph_entry"};
  entry.symbols.add(some_symbols);
  CHECK(entry.word("unsigned long func", 0xc0001100).number("int depth", 4, 1).text("") ==
        "              |    callee() {");

  const auto [duration_ns, column] = GENERATE(table<std::uint64_t, std::string>({{541, "  0.541 us    "},
                                                                                 {10'001, "+ 10.001 us   "},
                                                                                 {12'345'678, "* 12345.67 us "},
                                                                                 {2'000'000'000, "$ 2000000 us  "}}));
  TestEvent exit{abi, "ftrace", "funcgraph_exit"};
  exit.symbols.add(some_symbols);
  exit.word("unsigned long func", 0xc0001100).number("int depth", 4, 1);
  exit.number("unsigned long long calltime", 8, 5).number("unsigned long long rettime", 8, 5 + duration_ns);
  CHECK(exit.text("") == column + "|    } /* callee */");
}

TEST_CASE("a system call prints its registers") {
  const auto abi = GENERATE(from_range(all_abis));
  TestEvent enter{abi, "syscalls", "sys_enter_close"};
  CHECK(enter.number("int __syscall_nr", 4, 6, true).text("") == "sys_close()");
  CHECK(enter.word("int fd", 11).word("const char * name", 0xbeef).text("") == "sys_close(fd: b, name: beef)");
  TestEvent exit{abi, "syscalls", "sys_exit_close"};
  CHECK(exit.number("int __syscall_nr", 4, 6, true).word("long ret", UINT64_MAX - 1, true).text("") ==
        exit.by_size("sys_close -> 0xfffffffe", "sys_close -> 0xfffffffffffffffe"));
}

TEST_CASE("probes print their place and their arguments") {
  const auto abi = GENERATE(from_range(all_abis));
  TestEvent entry{abi, "kprobes", "open"};
  entry.symbols.add(some_symbols);
  entry.word("unsigned long __probe_ip", 0xc0001100).number("s32 fd", 4, 0xffffff9c, true);
  entry.number("__data_loc char[] path", 4, 3 << 16 | (20 + abi.word_bytes())).number("__data_loc char[] bad", 4, 0);
  CHECK(entry.raw("/a\0"sv).text(
            R"("(%lx) fd=%d path=\"%s\" bad=\"%s\"", REC->__probe_ip, REC->fd, __get_str(path), __get_str(bad))") ==
        "(callee+0x0/0x100) fd=-100 path=\"/a\" bad=(fault)");

  const auto [system, expected] = GENERATE(table<std::string, std::string>(
      {{"kprobes", "(caller+0x24/0x100 <- callee) arg1=0x3"}, {"uprobes", "(0xc0001024 <- 0xc0001100) arg1=0x3"}}));
  TestEvent exit{abi, system, "open_return"};
  exit.symbols.add(some_symbols);
  exit.word("unsigned long __probe_func", 0xc0001100)
      .word("unsigned long __probe_ret_ip", 0xc0001024)
      .number("u64 arg1", 8, 3);
  CHECK(exit.text(R"("(%lx <- %lx) arg1=0x%Lx", REC->__probe_func, REC->__probe_ret_ip, REC->arg1)") == expected);
}

}  // namespace sonde::test
