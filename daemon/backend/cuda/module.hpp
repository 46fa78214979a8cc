#pragma once

#include <string>
#include <vector>

#include "daemon/backend/backend.hpp"
#include "daemon/backend/cuda/driver.hpp"

namespace gp::cuda {

// A cubin or PTX that the driver has loaded. Make and destroy it on the loader thread.
class LoadedImage {
 public:
  LoadedImage(const Driver& driver, const std::string& image);
  LoadedImage(const LoadedImage&) = delete;
  LoadedImage& operator=(const LoadedImage&) = delete;
  ~LoadedImage() { driver_.cuModuleUnload(module_); }

  CUfunction function(const std::string& entry) const;
  // Call it once, if at all, and before any kernel has run.
  void capture_variables(Backend& backend, std::span<const KernelCode::Symbol> symbols);
  const std::shared_ptr<const Variables>& variables() const { return variables_; }
  // Whether the image calls printf.
  bool prints() const { return prints_; }

 private:
  const Driver& driver_;
  CUmodule module_ = nullptr;
  std::shared_ptr<const Variables> variables_;
  const bool prints_;
};

// Some kernels of an image. The LoadedKernel fields describe the first of them. Make and destroy a Module on the loader
// thread.
class Module final : public LoadedKernel {
 public:
  static std::unique_ptr<Module> load(const Driver& driver, CUdevice device, const std::string& image,
                                      const std::vector<std::string>& entries);
  Module(const Driver& driver, CUdevice device, std::shared_ptr<const LoadedImage> image,
         const std::vector<std::string>& entries);

  CUfunction function(size_t entry) const { return functions_[entry]; }
  bool prints() const { return image_->prints(); }

  bool is_general = false;  // it has the general kernels, and not one job's own

 private:
  int attribute(CUfunction_attribute which) const;

  const Driver& driver_;
  const std::shared_ptr<const LoadedImage> image_;
  std::vector<CUfunction> functions_;
};

}  // namespace gp::cuda
