#include "daemon/backend/cuda/module.hpp"

#include <array>

#include "daemon/common/cubin.hpp"

namespace gp::cuda {

LoadedImage::LoadedImage(const Driver& driver, const std::string& image)
    : driver_(driver), prints_(image.find("vprintf") != std::string::npos) {
  if (cubin::is_one(image)) cubin::check_is_whole(image);
  std::array<char, 4096> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), address_of(log.size() - 1)};
  try {
    driver.check(driver.cuModuleLoadDataEx(&module_, image.c_str(), options.size(), options.data(), values.data()),
                 "load the kernel");
  } catch (const Error& error) {
    fail(error.code(), error.what(), log[0] != 0 ? "\n" : "", log.data());
  }
}

CUfunction LoadedImage::function(const std::string& entry) const {
  CUfunction function = nullptr;
  driver_.check(driver_.cuModuleGetFunction(&function, module_, entry.c_str()),
                cat("find a kernel named ", printable(entry)));
  driver_.check(driver_.cuFuncLoad(function), "load the kernel");  // otherwise its first launch would load it
  return function;
}

void LoadedImage::capture_variables(Backend& backend, std::span<const KernelCode::Symbol> symbols) {
  std::vector<Variable> found;
  for (const KernelCode::Symbol& symbol : symbols) {
    CUdeviceptr address = 0;
    size_t bytes = 0;
    const CUresult result = driver_.cuModuleGetGlobal(&address, &bytes, module_, symbol.name.c_str());
    if (result == CUDA_ERROR_NOT_FOUND) continue;  // the assembler has dropped it, since no kernel needs it
    driver_.check(result, cat("find the variable ", printable(symbol.name)));
    found.push_back({symbol.name, address_of(address), bytes, symbol.is_constant});
  }
  variables_ = Variables::capture(backend, std::move(found));
}

std::unique_ptr<Module> Module::load(const Driver& driver, CUdevice device, const std::string& image,
                                     const std::vector<std::string>& entries) {
  auto self = std::make_unique<Module>(driver, device, std::make_shared<LoadedImage>(driver, image), entries);
  self->held_bytes = image.size();
  return self;
}

Module::Module(const Driver& driver, CUdevice device, std::shared_ptr<const LoadedImage> image,
               const std::vector<std::string>& entries)
    : driver_(driver), image_(std::move(image)) {
  variables = image_->variables();
  for (const std::string& entry : entries) functions_.push_back(image_->function(entry));
  if (entries.empty()) return;

  auto& found = parameters.emplace();
  for (size_t offset = 0, bytes = 0;
       driver.cuFuncGetParamInfo(functions_[0], found.size(), &offset, &bytes) == CUDA_SUCCESS;) {
    found.push_back({static_cast<uint16_t>(bytes), ops::Parameter::Form::kUnknown, ops::Parameter::kNoDType});
  }
  int shared_bytes = 0;
  driver.check(
      driver.cuDeviceGetAttribute(&shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device),
      "query the device");
  shared_bytes -= attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  driver.check(driver.cuFuncSetAttribute(functions_[0], CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes),
               "allow the kernel its shared memory");
  max_shared_bytes = shared_bytes;
  max_block_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS);
  static_shared_bytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  constant_bytes = attribute(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES);
  local_bytes = attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
}

int Module::attribute(CUfunction_attribute which) const {
  int value = 0;
  driver_.check(driver_.cuFuncGetAttribute(&value, which, functions_[0]), "query the kernel");
  return value;
}

}  // namespace gp::cuda
