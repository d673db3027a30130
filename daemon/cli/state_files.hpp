#pragma once

#include "daemon/flight/settings.hpp"

// Where the key and the snapshots go. An image with a read-only root has /var/lib read-only too, or in RAM. A path
// that the user chose is never given up for another.
namespace sonde {

// For --make-key: the file of the key to use, which is made if there is none.
std::string provide_key(const std::string& wanted);

FlightSettings with_writable_folder(FlightSettings settings);

}  // namespace sonde
