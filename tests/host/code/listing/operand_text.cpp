#include "tests/host/code/listing/operand_text.hpp"

#include <elf.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "tests/host/code/listing/words.hpp"

namespace sonde::test {
namespace {

// A name with the number that ends it, as in "r" and 12, or a number alone.
struct Token {
  std::string_view name;
  double number = 0;

  friend bool operator==(const Token&, const Token&) = default;
};
using Tokens = std::vector<Token>;

// Without the comment, in lower case, and with "0x" before the address that a symbol follows.
std::string plain_text(std::string text, std::uint16_t machine) {
  // ARM's objdump gives a floating-point constant as it is encoded, and its value last in the comment.
  if (machine == EM_ARM && text.find("@ 0x") != std::string::npos && text.find('.') != std::string::npos &&
      !text.ends_with(')') && !text.ends_with('>')) {
    text = text.substr(0, text.find('#')) + text.substr(text.rfind(' '));
  }
  text.resize(std::strcspn(text.c_str(), machine == EM_X86_64 ? "#" : ";@/\t"));
  if (const auto symbol = text.find(" <"); symbol != std::string::npos) {
    text.resize(symbol);
    text.insert(text.find_last_of(" ,") + 1, "0x");
  }
  for (char& each : text) each = static_cast<char>(std::tolower(each));
  return text;
}

Tokens split_tokens(const std::string& text) {
  Tokens tokens;
  tokens.reserve(8);
  bool is_negative = false;
  for (const char* at = text.c_str(); *at != 0;) {
    if (std::isalnum(*at) == 0) {
      is_negative |= *at == '-';
      at += at[0] == '*' && at[1] == '1' ? 2 : 1;
      continue;
    }
    const char* start = at;
    while (std::isalpha(*at) != 0) ++at;
    Token token{{start, at}};
    char* end = nullptr;
    if (std::isdigit(*at) != 0) {
      const auto whole = std::strtoull(at, &end, at == start ? 0 : 10);
      const int sign = is_negative && at == start ? -1 : 1;
      token.number = at == start && *end == '.' ? sign * std::strtod(at, &end)
                                                : static_cast<std::int32_t>(sign < 0 ? -whole : whole);
      at = end;
    }
    if (std::exchange(is_negative, false)) {
      const bool ends_range =
          !token.name.empty() && !tokens.empty() && start[-1] == '-' && std::isdigit(start[-2]) != 0;
      while (ends_range && tokens.back().number + 1 < token.number)
        tokens.push_back({token.name, tokens.back().number + 1});
      if (!token.name.empty() && !ends_range) tokens.push_back({"-"});
    }
    tokens.push_back(token);
  }
  return tokens;
}

// "4*cr7+so" is bit 31.
void number_condition_bits(Tokens& tokens) {
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (!is_one_of(tokens[i].name, {"lt", "gt", "eq", "so"})) continue;
    tokens[i] = {"", static_cast<double>(std::string_view{"lt gt eq so"}.find(tokens[i].name)) / 3};
    if (i < 2 || tokens[i - 1].name != "cr") continue;
    tokens[i].number += 4 * tokens[i - 1].number;
    tokens[i - 1] = tokens[i - 2] = {};
  }
}

Tokens tokens_of(const std::string& text, std::string_view mnemonic, std::uint16_t machine) {
  auto tokens = split_tokens(text);
  const bool is_powerpc = machine == EM_PPC || machine == EM_PPC64;
  if (is_powerpc && starts_with_any(mnemonic, {"cr", "bc", "isel"})) number_condition_bits(tokens);
  for (auto& token : tokens) {
    const auto name = token.name;
    if (is_powerpc) {
      if (name == "vs" && token.number < 32) token.name = "f";
      // A mask of all fields, and a count that is encoded as 0.
      if (name.empty() && (mnemonic == "mfcr" || (mnemonic.ends_with("swi") && token.number == 32))) token = {};
    } else if (machine == EM_X86_64) {
      if (name == "xword") token.name = "tbyte";
      if (name == "st" || name == "ds") token = {};
    } else {
      if (name == "p") token.name = "";  // A coprocessor, and its registers.
      if (name == "c") token.name = "cr";
      if (name == "sb") token = {"r", 9};
      if (name == "hs" || name == "lo") token.name = name == "hs" ? "cs" : "cc";
    }
  }
  // Each leaves out other zeros: a displacement, a hint or a default.
  std::erase(tokens, Token{});
  return tokens;
}

// x86's immediates of 8 and 16 bits may be given with a sign or without.
bool is_same_narrow_number(const Token& ours, const Token& told) {
  return ours.name.empty() && told.name.empty() && ours.number < 0 &&
         (told.number == ours.number + 0x100 || told.number == ours.number + 0x10000);
}

}  // namespace

bool have_same_operands(const isa::Item& item, const ObjdumpLine& line, std::uint16_t machine) {
  const std::string_view name = item.mnemonic;
  const auto our_text = plain_text(item.operands, machine);
  const auto told_text = plain_text(line.operands, machine);
  auto ours = tokens_of(our_text, name, machine);
  auto told = tokens_of(told_text, name, machine);
  // On ARM, objdump may leave out the second of a pair, and a last source that is also the target.
  if (machine == EM_ARM && ours.size() == told.size() + 1) {
    if (starts_with_any(name, {"ldrd", "strd"})) ours.erase(ours.begin() + 1);
    if (starts_with_any(name, {"add", "mul"}) && ours.back() == ours.front()) ours.pop_back();
  }
  // These gained operands in later versions of the Power ISA.
  if (starts_with_any(name, {"tlbie", "mtfsf"}) && !ours.empty() && !told.empty()) {
    ours.resize(std::min(ours.size(), told.size()));
    told.resize(ours.size());
  }
  if (name == "xchg") return std::ranges::is_permutation(ours, told);
  return std::ranges::equal(ours, told, [&](const Token& one, const Token& other) {
    return one == other || (machine == EM_X86_64 && is_same_narrow_number(one, other));
  });
}

}  // namespace sonde::test
