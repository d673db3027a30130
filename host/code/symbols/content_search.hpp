#pragma once

#include "common/abi/file_identity.hpp"
#include "host/code/symbols/file_search.hpp"
#include "host/code/symbols/search_paths.hpp"

// Finds a program that has no build ID.
namespace sonde {

// Below the cache's root. A file that was fetched with its content known lies by that, and its stamp is a link to it.
std::string content_path(const FileContent& content);
std::string stamp_path(std::uint64_t stamp);

// Gives `build` the very file, from the cache or from one of `places`, and any copy there that differs only in what
// stripping removes. Nothing is taken on the strength of its path.
void take_by_content(BuildFiles& build, const FileIdentity& identity, const std::vector<HostPlace>& places);

}  // namespace sonde
