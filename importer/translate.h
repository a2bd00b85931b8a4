#pragma once

#include <weft/program.h>

#include "importer/model.h"

namespace weft::importer {

/// Records a supported `model` on its `inputs`. Ops and errors are blamed on the model's file, with the
/// position of a node in the main graph as the line.
Program::Named translate(const Model& model, const Program::Named& inputs);

}  // namespace weft::importer
