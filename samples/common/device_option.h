#pragma once

#include <weft/device.h>

#include <CLI/CLI.hpp>
#include <string>

namespace common {

/// Adds --device, which sets the default device as the command line is parsed.
inline void add_device_option(CLI::App& app) {
  const auto set = [](const std::string& name) {
    try {
      weft::set_default_device(weft::Device::named(name, {}));
    } catch (const weft::DeviceError& error) {
      throw CLI::ValidationError("--device", error.what());
    }
  };
  app.add_option_function<std::string>("--device", set, "cpu, reference, cuda[:N] or opencl[:N]");
}

}  // namespace common
