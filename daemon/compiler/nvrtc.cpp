// Builds cubins for the GPU at hand, since a driver refuses PTX that is newer than itself. Needs no GPU.

#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>

#include "daemon/compiler/toolchain.hpp"

namespace gp {
namespace {

// What gpupool's own kernels may include.
constexpr auto kBuiltinHeaders = std::to_array<Header>({
#include "builtin_headers.inc"
});

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail(Code::kCompileError, "NVRTC: ", nvrtcGetErrorString(result));
}

std::string fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                  nvrtcResult (*get)(nvrtcProgram, char*)) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  check(get(program, bytes.data()));
  return bytes;
}

std::vector<std::string> options_for(const pb::Compile& request) {
  std::vector<std::string> options = checked_options(request.source());
  options.push_back("--gpu-architecture=" + request.architecture());
  // As in CuPy, a function needs no __device__.
  if (std::ranges::none_of(options, [](const std::string& option) { return option.ends_with("-default-device"); })) {
    options.emplace_back("-default-device");
  }
  if (request.builtin()) {
    // Without contraction each step rounds as NumPy's does, and as the CPU backend's.
    options.insert(options.end(), {"-std=c++20", "-fmad=false"});
    return options;
  }
  for (const char* directory : {GPUPOOL_CUDA_INCLUDE, GPUPOOL_CUDA_INCLUDE "/cccl"}) {
    if (std::filesystem::exists(directory)) options.push_back(cat("-I", directory));
  }
  return options;
}

}  // namespace

std::string toolchain_identity() {
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  std::string own = signature_source("");
  for (const Header& header : kBuiltinHeaders) own += header.text;
  for (const Header& header : user_headers()) own += header.text;
  return cat("nvrtc ", major, ".", minor, " ", GPUPOOL_CUDA_INCLUDE, " ", std::hash<std::string>{}(own));
}

pb::KernelImage compile(const pb::Compile& request) {
  const pb::KernelSource& source = request.source();
  pb::KernelImage image;
  if (source.format() != pb::KernelSource::CUDA) {
    if (source.code().starts_with("\177ELF") != (source.format() == pb::KernelSource::CUBIN)) {
      fail(Code::kCompileError,
           source.format() == pb::KernelSource::PTX ? "this is a cubin, not PTX" : "this is not a cubin");
    }
    image.set_image(source.code());
    image.set_entry(source.name());
    return image;
  }

  const std::string code = request.builtin() ? source.code() : source.code() + signature_source(source.name());
  const std::string address = kernel_address(source.name());
  nvrtcProgram program = nullptr;
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : request.builtin() ? kBuiltinHeaders : user_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  check(nvrtcCreateProgram(&program, code.c_str(), "kernel.cu", names.size(), texts.data(), names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);
  if (!request.builtin()) check(nvrtcAddNameExpression(program, address.c_str()));

  const std::vector<std::string> options = options_for(request);
  std::vector<const char*> pointers;
  pointers.reserve(options.size());
  for (const std::string& option : options) pointers.push_back(option.c_str());
  if (nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data()) != NVRTC_SUCCESS) {
    const std::string log = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    fail(Code::kCompileError, "it does not compile:\n", log.substr(0, log.find('\0')));
  }
  image.set_image(fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN));
  if (request.builtin()) return image;
  const char* entry = nullptr;
  check(nvrtcGetLoweredName(program, address.c_str(), &entry));
  image.set_entry(entry);
  read_signature(image);
  return image;
}

}  // namespace gp
