#pragma once

// All of weft's API.

#include <weft/device.h>
#include <weft/dim.h>
#include <weft/dtype.h>
#include <weft/error.h>
#include <weft/from_host.h>
#include <weft/scalar.h>
#include <weft/tensor.h>
