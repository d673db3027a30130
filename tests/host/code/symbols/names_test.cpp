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

TEST_CASE("a global name is shown before its weak alias, however short that is") {
  SymbolTable table{{}, {{.address = 16, .size = 4, .name = "bcmp", .is_weak = true}, {16, 4, "memcmp"}}};
  CHECK(table.function_at(17).value().name == "memcmp");
}

}  // namespace sonde
