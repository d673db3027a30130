#include <catch2/catch.hpp>

#include "host/code/symbols/demangle.hpp"
#include "host/code/symbols/symbol_table.hpp"

namespace sonde {

TEST_CASE("a name that doubles with each few bytes stays mangled") {
  std::string name = "_Z1f1A1BIS_S_E";
  CHECK(demangled(name + "@plt") == "f(A, B<A, A>)@plt");
  for (const char level : std::string_view{"123456789ABCDEFGHIJKLMNOPQRSTUVWX"}) {
    name.append("S0_IS").append(1, level).append("_S").append(1, level).append("_E");
    if (level == '1') CHECK(demangled(name) == "f(A, B<A, A>, B<B<A, A>, B<A, A> >)");
  }
  CHECK(demangled(name) == name);
}

TEST_CASE("Rust's names read as they were written, without their hashes") {
  const std::string legacy = "_ZN53_$LT$chain..Mixer$LT$T$GT$$u20$as$u20$chain..Work$GT$3run17hc7c37db84e54f5c8E";
  const std::string v0 = "_RNvXCsaFkPPU1PWxI_5chainINtB2_5MixerhENtB2_4Work3runB2_";
  const std::string suffix = GENERATE("", ".llvm.1234567890", ".cold.1");
  CHECK(demangled(legacy + suffix) == "<chain::Mixer<T> as chain::Work>::run");
  CHECK(demangled(v0 + suffix) == "<chain::Mixer<u8> as chain::Work>::run");
  CHECK(demangled(v0 + "@plt") == "<chain::Mixer<u8> as chain::Work>::run@plt");
  CHECK(demangled("_RNvCs1_5chainu8gdel_5qa") == "chain::gödel");
  CHECK(demangled("_ZN5chain3runE") == "chain::run");
  CHECK(demangled("_Read") == "_Read");
}

TEST_CASE("a Rust name that would take for ever stays mangled, and one that only looks so does not") {
  CHECK(demangled("_RINvC1a1bFG0_RL0_hEuE") == "a::b::<for<'a, 'b> fn(&'b u8)>");
  CHECK(demangled("_RNvCs1FGzzzzzzzz_5chain10BUDGET_MAX") == "chain::BUDGET_MAX");
  const std::string lifetimes = "_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE";
  CHECK(demangled(lifetimes) == lifetimes);

  // Each tuple holds the one before it twice. An offset counts from after "_R", less one, in base 62.
  std::string doubling = "_RINvC1a1bThhE";
  for (std::size_t level = 0, last = 8; level < 40; ++level) {
    const std::string_view digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const std::string reference{'B', digits[(last - 1) / 62], digits[(last - 1) % 62], '_'};
    last = doubling.size() - 2;
    doubling.append("T").append(reference).append(reference).append("E");
    if (level == 0) CHECK(demangled(doubling + "E") == "a::b::<(u8, u8), ((u8, u8), (u8, u8))>");
  }
  CHECK(demangled(doubling + "E") == doubling + "E");
}

TEST_CASE("a global name is shown before its weak alias, however short that is") {
  SymbolTable table{{}, {{.address = 16, .size = 4, .name = "bcmp", .is_weak = true}, {16, 4, "memcmp"}}};
  CHECK(table.function_at(17).value().name == "memcmp");
}

}  // namespace sonde
