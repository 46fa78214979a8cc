// cuDNN's graph API, loaded at run time. All of that API is descriptors with attributes.
#pragma once

#include <cudnn_graph.h>
#include <cudnn_version.h>

#include <memory>
#include <span>
#include <vector>

#include "daemon/backend/cuda/library.hpp"

// clang-format off
#define GP_CUDNN_CALLS(ROW) \
  ROW(cudnnCreate) ROW(cudnnSetStream) ROW(cudnnGetErrorString) ROW(cudnnGetLastErrorString) \
  ROW(cudnnBackendCreateDescriptor) ROW(cudnnBackendDestroyDescriptor) ROW(cudnnBackendSetAttribute) \
  ROW(cudnnBackendGetAttribute) ROW(cudnnBackendFinalize) ROW(cudnnBackendExecute)
// clang-format on

namespace gp::cuda {

class Cudnn {
 public:
  // Loads the library at the first call, which takes long. Throws kUnsupported if it is missing.
  static const Cudnn& get() {
    static const Cudnn kLoaded(load(CudaLibrary::kCudnn));
    return kLoaded;
  }

  void check(cudnnStatus_t status) const {
    if (status == CUDNN_STATUS_SUCCESS) return;
    std::array<char, 256> detail{};
    cudnnGetLastErrorString(detail.data(), detail.size() - 1);
    const Code code = status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ? Code::kOutOfMemory
                      : CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED  ? Code::kUnsupported
                                                                                     : Code::kInternal;
    fail(code, "cuDNN: ", cudnnGetErrorString(status), detail[0] != 0 ? ": " : "", printable(detail.data()));
  }

#define GP_ROW(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  GP_CUDNN_CALLS(GP_ROW)
#undef GP_ROW

 private:
  explicit Cudnn(const os::Library& library) {
#define GP_ROW(name) name = reinterpret_cast<decltype(name)>(library.symbol(#name));  // NOLINT(bugprone-macro-*)
    GP_CUDNN_CALLS(GP_ROW)
#undef GP_ROW
  }
};

// A descriptor is made, given its attributes, and finalised; only then can it be read or used. Copies share it.
class DnnDescriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;

  explicit DnnDescriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t made = nullptr;
    Cudnn::get().check(Cudnn::get().cudnnBackendCreateDescriptor(type, &made));
    handle_.reset(made, Cudnn::get().cudnnBackendDestroyDescriptor);
  }

  cudnnBackendDescriptor_t handle() const { return handle_.get(); }

  template <class T>
  DnnDescriptor& set(Attribute attribute, const T& value) {
    return set_all(attribute, std::span(&value, 1));
  }
  template <class Values>
  DnnDescriptor& set_all(Attribute attribute, const Values& values) {
    Cudnn::get().check(Cudnn::get().cudnnBackendSetAttribute(
        handle(), attribute, type_of(*values.data()), std::ssize(values), static_cast<const void*>(values.data())));
    return *this;
  }
  // The other descriptor then lasts as long as this one.
  DnnDescriptor& set(Attribute attribute, const DnnDescriptor& other) {
    return set_descriptors(attribute, {&other, 1});
  }
  DnnDescriptor& set_descriptors(Attribute attribute, std::span<const DnnDescriptor> others) {
    std::vector<cudnnBackendDescriptor_t> values;
    for (const DnnDescriptor& other : others) {
      values.push_back(other.handle());
      keep(other);
    }
    Cudnn::get().check(Cudnn::get().cudnnBackendSetAttribute(handle(), attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                                             std::ssize(values),
                                                             static_cast<const void*>(values.data())));
    return *this;
  }
  DnnDescriptor& finalise() {
    Cudnn::get().check(Cudnn::get().cudnnBackendFinalize(handle()));
    return *this;
  }

  // Reads up to `most` values of an attribute.
  template <class T>
  std::vector<T> get(Attribute attribute, size_t most) const {
    std::vector<T> values(most);
    values.resize(read(attribute, type_of(T{}), most, values.data()));
    return values;
  }

  // Reads an attribute whose values are descriptors of the given type. Each result keeps this descriptor alive.
  std::vector<DnnDescriptor> get_descriptors(Attribute attribute, cudnnBackendDescriptorType_t type,
                                             size_t most) const {
    std::vector<DnnDescriptor> all;
    std::vector<cudnnBackendDescriptor_t> handles;
    while (all.size() < most) {
      handles.push_back(all.emplace_back(type).handle());
      all.back().keep(*this);
    }
    const size_t found =
        most != 0 ? read(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(handles.data())) : 0;
    all.erase(all.begin() + static_cast<ptrdiff_t>(found), all.end());
    return all;
  }

  size_t count_descriptors(Attribute attribute) const {
    int64_t count = 0;
    Cudnn::get().check(
        Cudnn::get().cudnnBackendGetAttribute(handle(), attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr));
    return count;
  }

 private:
  static cudnnBackendAttributeType_t type_of(int64_t /*value*/) { return CUDNN_TYPE_INT64; }
  static cudnnBackendAttributeType_t type_of(bool /*value*/) { return CUDNN_TYPE_BOOLEAN; }
  static cudnnBackendAttributeType_t type_of(cudnnPointwiseMode_t /*value*/) { return CUDNN_TYPE_POINTWISE_MODE; }
  static cudnnBackendAttributeType_t type_of(cudnnReduceTensorOp_t /*value*/) {
    return CUDNN_TYPE_REDUCTION_OPERATOR_TYPE;
  }
  static cudnnBackendAttributeType_t type_of(float /*value*/) { return CUDNN_TYPE_FLOAT; }
  static cudnnBackendAttributeType_t type_of(double /*value*/) { return CUDNN_TYPE_DOUBLE; }
  static cudnnBackendAttributeType_t type_of(std::byte* /*value*/) { return CUDNN_TYPE_VOID_PTR; }
  static cudnnBackendAttributeType_t type_of(cudnnHandle_t /*value*/) { return CUDNN_TYPE_HANDLE; }
  static cudnnBackendAttributeType_t type_of(cudnnDataType_t /*value*/) { return CUDNN_TYPE_DATA_TYPE; }
  static cudnnBackendAttributeType_t type_of(cudnnConvolutionMode_t /*value*/) { return CUDNN_TYPE_CONVOLUTION_MODE; }
  static cudnnBackendAttributeType_t type_of(cudnnBackendHeurMode_t /*value*/) { return CUDNN_TYPE_HEUR_MODE; }
  static cudnnBackendAttributeType_t type_of(cudnnBackendNumericalNote_t /*value*/) {
    return CUDNN_TYPE_NUMERICAL_NOTE;
  }

  // Returns how many values it has written.
  size_t read(Attribute attribute, cudnnBackendAttributeType_t type, size_t most, void* values) const {
    int64_t count = 0;
    Cudnn::get().check(
        Cudnn::get().cudnnBackendGetAttribute(handle(), attribute, type, static_cast<int64_t>(most), &count, values));
    return std::min<size_t>(count, most);
  }

  void keep(const DnnDescriptor& other) {
    kept_.insert(kept_.end(), other.kept_.begin(), other.kept_.end());
    kept_.push_back(other.handle_);
  }

  std::vector<std::shared_ptr<void>> kept_;  // the descriptors that this one may refer to
  std::shared_ptr<void> handle_;
};

}  // namespace gp::cuda
