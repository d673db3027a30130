#pragma once

#include "host/commands/c2c/contention.hpp"
#include "host/formats/input.hpp"
#include "host/output/writer.hpp"

namespace sonde {

// The table of lines, and the details of the first `detailed_lines`.
void write_c2c_text(const Contention& contention, std::size_t detailed_lines, Writer& out);
void write_c2c_json(const Contention& contention, Writer& out);

// What both forms say in words.

// Throws unless the recording has memory samples, naming what it or its CPU lacks.
void require_memory_samples(const Contention& contention, const Input& input);
// "14 memory samples, and no contention: …".
std::string contention_finding(const Contention& contention);
// What the figures rest on that the recording did not tell.
std::vector<std::string> contention_caveats(const Contention& contention);
// "false", "true", "mixed", "unknown" or "none".
std::string_view name_of(Sharing::Verdict verdict);
std::string sharing_reason(const Sharing& sharing);
// Of all HITM loads or, where the CPU reports none, of all loads from a peer. In millionths.
std::int64_t contention_share(const AccessCounts& part, const AccessCounts& whole);

}  // namespace sonde
