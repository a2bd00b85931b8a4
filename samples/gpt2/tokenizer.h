#pragma once

#include <string_view>
#include <vector>

#include "vocabulary.h"

namespace gpt2 {

/// The tokens of `text`, which may hold any bytes. Their own bytes add up to it.
std::vector<int> tokenize(std::string_view text, const Vocabulary& vocabulary);

}  // namespace gpt2
