#pragma once

#include "backends/cpu/machine.h"
#include "cpu_wrapper.h"

namespace weft::testing {

/// The CPU, with plans for a machine that differs from the host in some fields.
class DescribedMachine final : public CpuWrapper {
 public:
  explicit DescribedMachine(std::string_view fields)
      : machine_(cpu::with_fields(CpuWrapper::machine(), fields)) {}

  [[nodiscard]] std::string name() const override { return cpu::to_text(machine_); }
  [[nodiscard]] const jit::Machine& machine() const override { return machine_; }

 private:
  jit::Machine machine_;
};

/// Such a device, with `fields` as WEFT_MACHINE takes them.
inline Device planned_for(std::string_view fields) { return CpuWrapper::make<DescribedMachine>(fields); }

/// For counts that hold of one machine's plans, whatever the host is.
inline Device two_cores() {
  static const Device device =
      planned_for("cores=2,vector_bytes=32,vector_registers=16,line_bytes=64,l1_bytes=32768,l2_bytes=524288");
  return device;
}

}  // namespace weft::testing
