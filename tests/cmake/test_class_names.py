"""No two classes share a name, whatever their namespaces, so a search for one finds one."""

import re
from collections import defaultdict

from runner import PROJECT

# clang-format indents nothing for a namespace, so a definition that opens its line is at namespace scope.
DEFINITION = re.compile(
    r"^(?:class|struct|union|enum(?: class)?) (?:\[\[\w+\]\] |alignas\(\w+\) )?(\w+)(?: final)? ?(?:\{|: )", re.M
)
# These messages are read into the model's types of the same name, and are always written with their "wire::".
MESSAGES = "common/wire/messages.hpp"
ALSO_MESSAGES = ("Loss", "Mapping")


def test_definitions_are_told_from_other_mentions():
    source = """struct A {
  struct Inner {};
class B final : public A {
enum class [[nodiscard]] C : std::uint8_t{
enum D { d };
class Declared;
class B::Part {
struct std::hash<A> {
"""
    assert DEFINITION.findall(source) == ["A", "B", "C", "D"]


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for side in ("common", "daemon", "host"):
        for path in (PROJECT / side).rglob("*.[ch]pp"):
            for name in DEFINITION.findall(path.read_text()):
                places[name].append(str(path.relative_to(PROJECT)))
    assert places["Command"] == ["common/options/command.hpp"]
    for name in ALSO_MESSAGES:
        places[name].remove(MESSAGES)
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
