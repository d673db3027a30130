#pragma once

#include "common/wire/messages.hpp"
#include "host/formats/byte_source.hpp"

namespace sonde {

// A recording's closing frame, reached through its index without reading what lies before the last entry. Nothing for
// a stream, or if the file has no index, or one without entries.
std::optional<wire::End> find_recording_end(ByteSource& source);

}  // namespace sonde
