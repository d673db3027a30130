#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// The enumerators that an event's print fmt names, because the event did not export their values.
namespace sonde {

using EnumNames = std::set<std::string, std::less<>>;
using EnumValues = std::map<std::string, std::int64_t, std::less<>>;

constexpr std::size_t longest_enum_name = 128;

// The words in the text of a format file that may be enumerators, as views of it and in order: those with a capital
// letter, and those that open a row of labels. Fields, functions and most types and variables are not among them.
std::vector<std::string_view> enum_names_in(std::string_view format_file);

// "NAME VALUE" lines, with the values in decimal. Other lines are passed over.
std::string enum_lines(const EnumValues& values);
EnumValues parse_enum_lines(std::string_view lines);

}  // namespace sonde
