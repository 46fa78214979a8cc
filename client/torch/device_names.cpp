// Lets a program under `gpupool run` still say "gpupool", where the device goes by the name "cuda".
//
// PyTorch allows the device one name. So this library is loaded before PyTorch, and takes the place of the one function
// that reads a device's name: the constructor c10::Device::Device(const std::string&).

#include <dlfcn.h>

#include <string>
#include <string_view>

#define GP_DEVICE_CONSTRUCTOR "_ZN3c106DeviceC1ERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"

using Constructor = void(void* device, const std::string& name);

// NOLINTNEXTLINE(misc-use-internal-linkage): the dynamic linker must find it
__attribute__((visibility("default"))) Constructor construct_device __asm__(GP_DEVICE_CONSTRUCTOR);

void construct_device(void* device, const std::string& name) {
  static auto* const pytorchs =
      reinterpret_cast<Constructor*>(dlsym(dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD), GP_DEVICE_CONSTRUCTOR));
  constexpr std::string_view kOwnName = "gpupool";
  const bool is_own = name.substr(0, name.find(':')) == kOwnName;
  pytorchs(device, is_own ? "cuda" + name.substr(kOwnName.size()) : name);
}
