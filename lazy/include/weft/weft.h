#pragma once

// All of weft's API.

#include <weft/cache.h>
#include <weft/control.h>
#include <weft/conv.h>
#include <weft/create.h>
#include <weft/device.h>
#include <weft/dim.h>
#include <weft/dlpack.h>
#include <weft/dtype.h>
#include <weft/elementwise.h>
#include <weft/embedding.h>
#include <weft/error.h>
#include <weft/files.h>
#include <weft/from_host.h>
#include <weft/grad.h>
#include <weft/index.h>
#include <weft/inspect.h>
#include <weft/jit.h>
#include <weft/linalg.h>
#include <weft/move.h>
#include <weft/nn.h>
#include <weft/prefix.h>
#include <weft/profiler.h>
#include <weft/program.h>
#include <weft/real_time.h>
#include <weft/reduce.h>
#include <weft/rng.h>
#include <weft/scalar.h>
#include <weft/scan.h>
#include <weft/scatter.h>
#include <weft/sort.h>
#include <weft/tensor.h>
#include <weft/tree.h>
#include <weft/vmap.h>
