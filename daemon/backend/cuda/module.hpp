#pragma once

#include <string>

#include "daemon/backend/backend.hpp"
#include "daemon/backend/cuda/driver.hpp"

namespace gp::cuda {

// One kernel of a cubin or of PTX, loaded whole. Make and destroy it on the gate.
class Module final : public LoadedKernel {
 public:
  static std::unique_ptr<Module> load(const Driver& driver, CUdevice device, const std::string& image,
                                      const std::string& entry);
  explicit Module(const Driver& driver) : driver_(driver) {}
  ~Module() override;

  void launch(CUstream stream, const ops::LaunchShape& shape, void** arguments) const;

 private:
  int attribute(CUfunction_attribute which) const;

  const Driver& driver_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

}  // namespace gp::cuda
