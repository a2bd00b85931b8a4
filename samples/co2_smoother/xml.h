#pragma once

#include <string>
#include <string_view>

namespace co2 {

/// Any bytes as the text of an XML element. Markup is escaped, and what XML cannot hold (most control
/// characters, and bytes that are not UTF-8) becomes U+FFFD.
std::string xml_text(std::string_view bytes);

}  // namespace co2
