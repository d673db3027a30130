#pragma once

namespace sonde {

// Asks for huge pages for the next 128 MB of the heap, where the C library and the kernel allow it. Faults and misses
// of the TLB otherwise take a sixth of a report's time.
void prefer_huge_heap();

}  // namespace sonde
