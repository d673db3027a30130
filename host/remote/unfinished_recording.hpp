#pragma once

#include <memory>

#include "common/wire/recording_writer.hpp"

namespace sonde {

// A writer that goes on after the last sound frame of the recording that was begun for `path`: in that file, or in a
// newer part file beside it. It changes nothing yet. Throws if the file is something else.
std::unique_ptr<wire::RecordingWriter> reopen_recording(const std::string& path,
                                                        const std::function<void(std::uint64_t bytes)>& on_progress);

}  // namespace sonde
