// Devices, counters, limits and questions about types.
#include <nanobind/stl/filesystem.h>
#include <weft/cache.h>
#include <weft/embedding.h>
#include <weft/inspect.h>
#include <weft/profiler.h>
#include <weft/type_info.h>

#include <functional>
#include <string>

#include "python/src/define.h"

namespace weft::python {
namespace {

void bind_devices(nb::module_& core) {
  nb::class_<Device> device(core, "Device", "Where tensors are stored and computed.");
  function(device, "cpu", Device::cpu);
  function(device, "reference", Device::reference);
  function(device, "cuda", Device::cuda, "index"_a = 0);
  function(device, "opencl", Device::opencl, "index"_a = 0);
  function(
      device, "named", [](const std::string& name, SourceLine line) { return Device::named(name, line); },
      "name"_a);
  function(device, "all", Device::all);
  method(device, "properties", [](Device self) { return self.properties(); });
  method(device, "wait", [](Device self) { self.wait(); });
  device.def("name", &Device::name)
      .def("__repr__", &Device::name)
      .def(
          "__eq__", [](Device a, Device b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](Device self) { return nb::hash(nb::cast(self.name())); });
  function(core, "default_device", default_device);
  function(core, "set_default_device", set_default_device, "device"_a);
  function(core, "set_threads", set_threads, "limit"_a);
  function(core, "set_tf32", set_tf32, "allowed"_a);
}

void bind_counters(nb::module_& core) {
  nb::class_<Stats>(core, "Stats", "What the process has done since the last reset_stats().")
      .def_ro("compiles", &Stats::compiles)
      .def_ro("kernels_built", &Stats::kernels_built)
      .def_ro("cache_hits", &Stats::cache_hits)
      .def_ro("launches", &Stats::launches)
      .def_ro("library_calls", &Stats::library_calls)
      .def_ro("peak_bytes", &Stats::peak_bytes)
      .def_ro("traces", &Stats::traces)
      .def_ro("copied_bytes", &Stats::copied_bytes);
  function(core, "stats", stats);
  function(core, "reset_stats", reset_stats);

  nb::class_<Profiler>(core, "Profiler", "Times every kernel, from its construction until stop().")
      .def(nb::init<>())
      .def("stop", &Profiler::stop)
      .def("table", &Profiler::table)
      .def(
          "save_trace",
          [](const Profiler& self, const std::filesystem::path& path) {
            self.save_trace(path, caller_line());
          },
          "path"_a);
}

void bind_limits(nb::module_& core) {
  function(core, "memory_limit", memory_limit);
  function(core, "set_memory_limit", set_memory_limit, "bytes"_a);
  function(core, "cache_limit", cache_limit, "cache"_a);
  function(core, "cache_usage", cache_usage, "cache"_a);
  function(core, "set_cache_limit", set_cache_limit, "cache"_a, "limit"_a);
  function(core, "disk_cache_folder", disk_cache_folder);
}

void bind_type_info(nb::module_& core) {
  nb::class_<FloatInfo>(core, "FloatInfo", "The limits of a floating type.")
      .def_ro("dtype", &FloatInfo::dtype)
      .def_ro("bits", &FloatInfo::bits)
      .def_ro("eps", &FloatInfo::eps)
      .def_ro("max", &FloatInfo::max)
      .def_ro("smallest_normal", &FloatInfo::smallest_normal);
  nb::class_<IntegerInfo>(core, "IntegerInfo", "The limits of an integer type.")
      .def_ro("bits", &IntegerInfo::bits)
      .def_ro("min", &IntegerInfo::min)
      .def_ro("max", &IntegerInfo::max);
  function(core, "finfo", finfo, "dtype"_a);
  function(core, "iinfo", iinfo, "dtype"_a);
  function(core, "isdtype", isdtype, "dtype"_a, "kind"_a);
  function(core, "result_type", result_type, "dtypes"_a);
  function(core, "can_cast", can_cast, "from_"_a, "to"_a);
}

}  // namespace

void bind_runtime(nb::module_& core) {
  bind_devices(core);
  bind_counters(core);
  bind_limits(core);
  bind_type_info(core);
}

}  // namespace weft::python
