#pragma once

#include "jit/watch/profile.h"

namespace weft::jit {

/// The rows, with the one that took longest first.
std::vector<Profile::Row> slowest_first(std::vector<Profile::Row> rows);

/// A table of the rows, in that order.
std::string profile_table(const Profile::Data& data);

/// The events in Chrome's trace format, which Perfetto reads.
std::string chrome_trace(const Profile::Data& data);

/// Serves WEFT_PROFILE, whose value is `request`: empty, "table", or the name of a .json file to write
/// besides. Any other is a ValueError, and a file that cannot be written a FormatError.
void profile_until_exit(std::string_view request);

}  // namespace weft::jit
