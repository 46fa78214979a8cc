// Compiles CUDA source with NVRTC, which needs no GPU. The result is a cubin for the device's architecture, since a
// driver refuses PTX that is newer than itself. Only a GPU that is newer than NVRTC gets PTX.

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "daemon/common/compile_target.hpp"
#include "daemon/common/cubin.hpp"
#include "daemon/common/nvrtc.hpp"
#include "daemon/compiler/device_variables.hpp"
#include "daemon/compiler/toolchain.hpp"
#include "proto/ops/kernel.hpp"
#include "proto/os/confine.hpp"
#include "proto/os/names.hpp"
#include "proto/os/path.hpp"
#include "proto/os/system.hpp"
#include "proto/wire/segment.hpp"

namespace gp {
namespace {

// What gpupool's own kernels may include.
constexpr auto kBuiltinHeaders = std::to_array<Header>({
#include "builtin_headers.inc"
});

using Owner = std::unique_ptr<nvrtcProgram, decltype(&::nvrtcDestroyProgram)>;

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail(Code::kCompileError, "NVRTC: ", nvrtc().nvrtcGetErrorString(result));
}

// The options that turn off NVRTC's own cache, for which it would start the driver and write files.
std::vector<const char*> uncached() {
  if (nvrtc().version() < 12090) return {};
  return {"--no-cache"};
}

std::string fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                  nvrtcResult (*get)(nvrtcProgram, char*)) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  check(get(program, bytes.data()));
  return bytes;
}

// The include directories of the toolkit that the daemon has found.
std::vector<std::string> toolkit_headers() {
  const std::string found = os::environment("GPUPOOL_CUDA_HEADERS");
  return split(found.empty() ? GPUPOOL_CUDA_INCLUDE : found, os::kPathSeparator);
}

CompileTarget target_of(const pb::Compile& request) {
  const int capability = std::stoi(request.architecture().substr(std::string_view("sm_").size()));
  return compile_target(capability, nvrtc().capabilities());
}

std::vector<std::string> options_for(const pb::Compile& request, const CompileTarget& target) {
  std::vector<std::string> options = checked_options(request.source());
  options.push_back(cat("--gpu-architecture=sm_", target.capability));
  // As in CuPy, a function needs no __device__.
  if (std::ranges::none_of(options, [](const std::string& option) { return option.ends_with("-default-device"); })) {
    options.emplace_back("-default-device");
  }
  for (const char* option : uncached()) options.emplace_back(option);
  if (request.builtin()) {
    // Without fused multiply-adds, each step rounds as it does in NumPy and on the CPU backend.
    options.insert(options.end(), {"-std=c++20", "-fmad=false"});
    return options;
  }
  for (const std::string& headers : toolkit_headers()) {
    for (const std::string& directory : {headers, headers + "/cccl"}) {
      if (std::filesystem::exists(os::to_path(directory))) options.push_back(cat("-I", directory));
    }
  }
  return options;
}

// The wheels that PyTorch brings lack CUB and libcu++.
std::string advice_on_headers() {
  const bool has_all = std::ranges::any_of(toolkit_headers(), [](const std::string& directory) {
    return exists(os::to_path(directory) / "cccl") || exists(os::to_path(directory) / "cub");
  });
  const std::string cure =
      cat("; some of those are missing, so pip install 'gpupool[cuda", cuda_major(), "]' and run `gpupool stop`");
  return cat(" (it may include only the CUDA toolkit's headers and gpupool's", has_all ? "" : cure, ")");
}

// The daemon logs these, since they say that a kernel does not suit the GPU.
void report_assemblers_warnings(const std::string& log) {
  for (const std::string& line : split(log, '\n')) {
    if (line.starts_with("ptxas")) std::ignore = std::fprintf(stderr, "%s\n", line.c_str());
  }
}

// Compiles with access to the toolkit's headers only, since NVRTC reads any file that a source names and quotes it in
// the log.
nvrtcResult compile_confined(nvrtcProgram program, const std::vector<const char*>& options) {
  // NVRTC's first compile loads a second library, which may lie anywhere. So that compile is an empty one, unconfined.
  static const nvrtcResult kLoaded = [] {
    nvrtcProgram empty = nullptr;
    check(nvrtc().nvrtcCreateProgram(&empty, "", "empty.cu", 0, nullptr, nullptr));
    const Owner owner(&empty, nvrtc().nvrtcDestroyProgram);
    const std::vector<const char*> own = uncached();
    return nvrtc().nvrtcCompileProgram(empty, static_cast<int>(own.size()), own.data());
  }();
  check(kLoaded);
  nvrtcResult result = NVRTC_SUCCESS;
  os::run_confined(toolkit_headers(), [&] {
    result = nvrtc().nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  });
  return result;
}

}  // namespace

std::string toolchain_identity() {
  std::string own = cat(wire::kProtocolVersion, signature_source(""));
  for (const Header& header : kBuiltinHeaders) own += header.text;
  for (const Header& header : user_headers()) own += header.text;
  return cat("nvrtc ", cuda_version_text(nvrtc().version()), " ", join(toolkit_headers()), " ",
             std::hash<std::string>{}(own));
}

pb::KernelImage compile(const pb::Compile& request) {
  const pb::KernelSource& source = request.source();
  pb::KernelImage image;
  if (source.format() != pb::KernelSource::CUDA) {
    if (cubin::is_one(source.code()) != (source.format() == pb::KernelSource::CUBIN)) {
      fail(Code::kCompileError,
           source.format() == pb::KernelSource::PTX ? "this is a cubin, not PTX" : "this is not a cubin");
    }
    image.set_image(source.code());
    image.set_entry(source.name());
    if (source.format() == pb::KernelSource::CUBIN) {
      add_variables_of_cubin(image);
    } else {
      add_variables_of_ptx(source.code(), source.name().empty(), image);
    }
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
  check(nvrtc().nvrtcCreateProgram(&program, code.c_str(), "kernel.cu", names.size(), texts.data(), names.data()));
  const Owner owner(&program, nvrtc().nvrtcDestroyProgram);
  if (!request.builtin()) check(nvrtc().nvrtcAddNameExpression(program, address.c_str()));

  const CompileTarget target = target_of(request);
  const std::vector<std::string> options = options_for(request, target);
  std::vector<const char*> pointers;
  pointers.reserve(options.size());
  for (const std::string& option : options) pointers.push_back(option.c_str());
  const nvrtcResult result =
      request.builtin() ? nvrtc().nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data())
                        : compile_confined(program, pointers);
  std::string log = fetch(program, nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog);
  log = log.substr(0, log.find('\0'));
  if (result != NVRTC_SUCCESS) {
    const bool lacks_file = log.find("open source file") != std::string::npos;
    fail(Code::kCompileError, "it does not compile", lacks_file ? advice_on_headers() : "", ":\n", log);
  }
  image.set_image(fetch(program, nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN));
  if (request.builtin()) {
    report_assemblers_warnings(log);
    if (target.is_ptx) image.set_image(fetch(program, nvrtc().nvrtcGetPTXSize, nvrtc().nvrtcGetPTX));
    return image;
  }
  const char* entry = nullptr;
  check(nvrtc().nvrtcGetLoweredName(program, address.c_str(), &entry));
  image.set_entry(entry);
  read_signature(image);
  const std::string ptx = fetch(program, nvrtc().nvrtcGetPTXSize, nvrtc().nvrtcGetPTX);
  add_variables_of_ptx(ptx, source.name() == ops::kNoKernel, image);
  if (target.is_ptx) image.set_image(ptx);
  return image;
}

}  // namespace gp
