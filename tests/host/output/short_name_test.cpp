#include "host/output/short_name.hpp"

#include <catch2/catch.hpp>

#include "host/output/screen.hpp"

namespace sonde {
namespace {

using NamePair = std::pair<std::string_view, std::string_view>;

TEST_CASE("a C++ name loses its return type, parameters and template arguments") {
  const auto [name, expected] = GENERATE(values<NamePair>({
      {"std::vector<int, std::allocator<int> >::push_back(int const&)", "std::vector::push_back"},
      {"std::pair<int, char const*> const& a::B<int>::get<0ul>(void (*)(int)) const &&", "a::B::get"},
      {"a::B<int>::~B()", "a::B::~B"},
      {"a::(anonymous namespace)::name[abi:cxx11](int)", "a::name"},
      {"bool a::operator< <int>(a::B<int> const&, int)", "a::operator<"},
      {"std::ostream& std::operator<< <char>(std::ostream&, char)", "std::operator<<"},
      {"A<int>::operator>>=(int)", "A::operator>>="},
      {"A<int>::operator->() const", "A::operator->"},
      {"A::operator()(int)", "A::operator()"},
      {"A::operator[](unsigned long)", "A::operator[]"},
      {"operator new(unsigned long)", "operator new"},
      {"operator delete[](void*)", "operator delete[]"},
      {"operator\"\" _km(long double)", "operator\"\" _km"},
      {"A::operator std::vector<int, std::allocator<int> > const&() const", "A::operator std::vector const&"},
      {"A::operator void (*)()() const", "A::operator void (*)()"},
      {"A::operator newline() const", "A::operator newline"},
      {"cooperator<int>::operators(int)", "cooperator::operators"},
      {"void call<&A::operator<, &A::operator>= >(A)", "call"},
      {"auto A::f(int) const::{lambda(auto:1)#2}::operator()<int>(int) const", "A::f::{lambda#2}::operator()"},
      {"Handler<f()::{lambda(auto:1)#1}::operator()<int>(int) const::{lambda()#1}>::call()", "Handler::call"},
      {"main::$_0::operator()() const", "main::$_0::operator()"},
      {"A::{unnamed type#1}::f()", "A::{unnamed type#1}::f"},
      {"decltype (({parm#1}.size)()) a::size<A>(A&)", "a::size"},
      {"decltype(auto) a::get<A>(A&)", "a::get"},
      {"std::enable_if<(sizeof (int))<(8), void>::type f<int, ((1)>(2))>(int)", "f"},
      {"void (*handler<int>(int))(int)", "handler"},
      {"int (&table<int>()) [3]", "table"},
      {"non-virtual thunk to A<int>::f()", "non-virtual thunk to A::f"},
      {"mix(int) [clone .isra.0] [clone .cold]", "mix.cold"},
      {"std::terminate()@plt", "std::terminate@plt"},
      {"push_back<int>", "push_back"},
  }));
  CHECK(short_name(name) == expected);
}

TEST_CASE("Rust and Go names lose their generic arguments") {
  const auto [name, expected] = GENERATE(values<NamePair>({
      {"core::ptr::drop_in_place<alloc::vec::Vec<u8>>", "core::ptr::drop_in_place"},
      {"a::run::<fn(u8) -> u8>::{closure#0}", "a::run::{closure#0}"},
      {"a::Mixer<T>::mix::{{closure}}", "a::Mixer::mix::{{closure}}"},
      {"<a::Mixer<f32>>::mix", "<a::Mixer>::mix"},
      {"<a::Mixer<T> as core::ops::Add<b::C>>::add", "<a::Mixer as Add>::add"},
      {"<&[T] as core::fmt::Debug>::fmt", "<&[T] as Debug>::fmt"},
      {"core::fmt::num::<impl core::fmt::Display for u32>::fmt", "core::fmt::num::<impl Display for u32>::fmt"},
      {"core::slice::<impl a::B<T>>::sort", "core::slice::<impl a::B>::sort"},
      {"main.(*Stack[go.shape.struct { a []int }]).Push", "main.(*Stack).Push"},
      {"example.org/x/slices.Sort[...].func1", "example.org/x/slices.Sort.func1"},
  }));
  CHECK(short_name(name) == expected);
}

TEST_CASE("other names stay whole") {
  const std::string_view name =
      GENERATE("", "main", "mix.cold", "net/http.(*conn).serve", "type:.eq.[2]string", "[libc.so.6]", "[cut: no_rule]",
               "[vdso]+0x40", "app(1)+0x40", "JS:*f /a/b.js:1:2", "py::<module>:/a.py", "-[A b:]", "a<b", "f(", "<a>");
  CHECK(short_name(name) == name);
}

TEST_CASE("functions with one short name are numbered") {
  ShortNames names;
  CHECK(names.of("f(int)") == "f");
  CHECK(names.of("f(long)") == "f #2");
  CHECK(names.of("f(int)") == "f");
}

TEST_CASE("text is cut in its middle, between characters") {
  CHECK(fitted("abcdefghi", 9) == "abcdefghi");
  CHECK(fitted("abcdefghij", 9) == "ab...ghij");
  CHECK(fitted("aäääääääb", 9) == "a...äb");
  CHECK(fitted("a\nb", 9) == "a\\x0ab");
}

}  // namespace
}  // namespace sonde
