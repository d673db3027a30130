#include "common/options/command.hpp"

#include <catch2/catch.hpp>

namespace sonde {
namespace {

// What a command line sets, in order, or its exit status if it does not run.
std::string outcome_of(std::vector<const char*> words) {
  std::string seen;
  const auto option = [&](const std::string& names, const std::string& value_name, Option::Count count = {}) {
    return Option{names, value_name, "", [&, names](const std::string& value) { seen += names + '=' + value + ' '; },
                  count};
  };
  const auto command = [&](const std::string& name, std::vector<Option> options) {
    return Command{name, "", "", std::move(options), [&, name] { seen += name; }};
  };
  Command run = command("run", {option("-o,--output", "FILE")});
  run.set_trailing_words = [&](const std::vector<std::string>& trailing) {
    for (const auto& word : trailing) seen += '<' + word + "> ";
  };
  Command outer = command("outer", {});
  outer.subcommands = {command("inner", {})};
  Command program = command("program", {});
  program.subcommands = {
      run, outer,
      command("read", {option("file", "FILE", Option::Count::required), option("more", "FILE", Option::Count::repeated),
                       option("-j,--json", ""), option("--from", "N"),
                       option("-e,--event", "EVENT", Option::Count::repeated)})};

  words.insert(words.begin(), "program");
  const int status = run_command_line(program, static_cast<int>(words.size()), words.data());
  return status == 0 ? seen : seen + "status " + std::to_string(status);
}

TEST_CASE("options and positional arguments are set in the order typed") {
  CHECK(outcome_of({"read", "-e", "x", "a", "--json", "b", "-ey", "c"}) ==
        "-e,--event=x file=a -j,--json=true more=b -e,--event=y more=c read");
  CHECK(outcome_of({"read", "a", "-je", "x"}) == "file=a -j,--json=true -e,--event=x read");
  CHECK(outcome_of({"outer", "inner"}) == "inner");
  CHECK(outcome_of({"read", "run"}) == "file=run read");
}

TEST_CASE("a value is attached, or is the next word whatever that looks like") {
  CHECK(outcome_of({"read", "a", "--from=1=2"}) == "file=a --from=1=2 read");
  CHECK(outcome_of({"read", "a", "--from", "--json"}) == "file=a --from=--json read");
  CHECK(outcome_of({"read", "a", "--from", ""}) == "file=a --from= read");
  CHECK(outcome_of({"read", "a", "--from=", "-5"}) == "file=a --from=-5 read");
  CHECK(outcome_of({"read", "a", "--from=", "--json"}) == "status 2");
  CHECK(outcome_of({"read", "a", "--from"}) == "status 2");
}

TEST_CASE("some words that open with a dash are no options") {
  CHECK(outcome_of({"read", "-", "-5", "-- why"}) == "file=- more=-5 more=-- why read");
  CHECK(outcome_of({"read", "--", "--json", "--"}) == "file=--json more=-- read");
  CHECK(outcome_of({"run", "-ox", "--", "ls", "-o", "--"}) == "<ls> <-o> <--> -o,--output=x run");
}

TEST_CASE("a wrong command line sets nothing") {
  const auto words = GENERATE(values<std::vector<const char*>>({{},
                                                                {"outer"},
                                                                {"red", "a"},
                                                                {"read"},
                                                                {"read", "a", "--jso"},
                                                                {"read", "a", "-jx"},
                                                                {"read", "a", "--json=false"},
                                                                {"read", "a", "--version"},
                                                                {"read", "a", "--from", "1", "--from", "1"},
                                                                {"run", "ls"}}));
  CAPTURE(words);
  CHECK(outcome_of(words) == "status 2");
}

TEST_CASE("help outranks mistakes, and runs nothing") { CHECK(outcome_of({"read", "--colour", "-h"}).empty()); }

}  // namespace
}  // namespace sonde
