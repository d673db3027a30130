#pragma once

#include <string>
#include <string_view>

// A statement's text, searched without parsing it.
namespace sonde::sql {

std::string lower_case(std::string_view text);
// Anywhere, in any letter case. `word` is in lower case.
bool mentions(std::string_view statement, std::string_view word);
// Without the white space, comments and empty statements in front.
std::string_view from_first_word(std::string_view statement);

}  // namespace sonde::sql
