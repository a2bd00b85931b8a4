#pragma once

namespace weft::jit {

/// Whether a library may round the f32 factors of a product to TF32: the last set_tf32, else WEFT_TF32. It is
/// read on each run, so no plan depends on it. Throws ValueError if the variable is neither 0 nor 1.
bool allows_tf32();
/// Sets it for all threads.
void set_tf32(bool allowed);

}  // namespace weft::jit
