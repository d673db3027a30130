#pragma once

#include <memory>

#include "host/formats/byte_source.hpp"
#include "host/formats/input.hpp"

namespace sonde {

bool has_perf_data_magic(std::string_view start);

// Reads perf's or simpleperf's file, in file or pipe mode. Throws if its header cannot be read.
std::unique_ptr<Input> open_perf_data(std::unique_ptr<ByteSource> source);

// Whether the input is a perf.data whose samples have them. Its records leave them out.
bool has_branch_stacks(const Input& input);

// A perf.data with build IDs is read twice, first to see whether any path named two files. Before the first record,
// this tells it to guess that none did. If one then does, next() throws, and the input must be opened again.
void guess_build_ids(Input& input);
struct WrongBuildIdGuess : std::exception {};

}  // namespace sonde
