// Settings that drivers take from the environment alone.
//
// Changing the environment while another thread may read it can crash that thread. So the variables are
// set when the library is loaded, and only if the process has no other thread yet. A user's value stays.
#pragma once

namespace pbricks::runtime {

/// Whether PoCL has the settings without which it miscompiles barriers and groups of one.
bool PoclIsMended();

inline constexpr const char* kPoclRemedy =
    "PoCL miscompiles this kernel unless the program is started with POCL_PREGION_VALUE_REMAT=0 and "
    "POCL_FORCE_PARALLEL_OUTER_LOOP=0";

}  // namespace pbricks::runtime
