#pragma once

#include <string>

namespace sonde {

// Makes a file's content, or a folder's names, survive a power cut, or throws. Some file systems cannot sync a folder,
// and need not.
void sync_path(const std::string& path);
// The same for the folder that holds `path`. One that we may write but not read cannot be synced, so this only tries.
void try_sync_name(const std::string& path);

}  // namespace sonde
