#pragma once

#include "tests/host/listing/objdump.hpp"

namespace sonde::test {

// Judges, for compare_with_objdump(). They work out every effect from objdump's text.
std::string judge_arm(const isa::Item& item, const ObjdumpLine& line, bool is_thumb);
std::string judge_arm64(const isa::Item& item, const ObjdumpLine& line);

}  // namespace sonde::test
