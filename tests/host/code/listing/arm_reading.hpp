#pragma once

#include "tests/host/code/listing/objdump.hpp"

namespace sonde::test {

// Judges, for compare_with_objdump(). They work out every effect from objdump's text.
// `is_linked` if it follows MOV LR, PC, which makes a call of a jump.
std::string judge_arm(const isa::Item& item, const ObjdumpLine& line, bool is_thumb, bool is_linked);
std::string judge_arm64(const isa::Item& item, const ObjdumpLine& line);

}  // namespace sonde::test
