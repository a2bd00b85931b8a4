#pragma once

#include "importer/model.h"

namespace weft::importer {

/// All that `model` uses and weft lacks, such as "the ops NonZero, Unique; the type string". Empty if
/// nothing.
std::string list_unsupported(const Model& model);

}  // namespace weft::importer
