"""daemon/onnx/c_api.hpp against ONNX Runtime's own header, in the folder that ONNXRUNTIME_INCLUDE names."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]

CHECKS = """
#include <onnxruntime_c_api.h>
#include <type_traits>
#include "daemon/onnx/c_api.hpp"

// A type as the calling convention sees it: the two headers have different names for what is pointed to.
template <class T> struct Passed { using Type = std::conditional_t<std::is_enum_v<T>, int, std::remove_cv_t<T>>; };
template <class T> struct Passed<T*> {
  using Target = std::conditional_t<std::is_class_v<T>, void, typename Passed<std::remove_cv_t<T>>::Type>;
  using Type = Target*;
};
template <class R, class... A> struct Passed<R (*)(A...)> {
  using Type = typename Passed<R>::Type (*)(typename Passed<A>::Type...);
};
template <class R, class... A> struct Passed<R (*)(A...) noexcept> : Passed<R (*)(A...)> {};
template <class A, class B>
constexpr bool kAgree = std::is_same_v<typename Passed<std::remove_cv_t<A>>::Type, typename Passed<B>::Type>;

#define CHECK(position, Result, name, ...)                                 \\
  static_assert(offsetof(OrtApi, name) == position * sizeof(void*), #name); \\
  static_assert(kAgree<decltype(gp::onnx::Api::name), decltype(OrtApi::name)>, #name);
GP_ORT_CALLS(CHECK)

using Own = gp::onnx::OrtAllocator;
static_assert(offsetof(Own, allocate) == offsetof(OrtAllocator, Alloc));
static_assert(offsetof(Own, free) == offsetof(OrtAllocator, Free));
static_assert(offsetof(Own, info) == offsetof(OrtAllocator, Info));
static_assert(offsetof(Own, reserve) == offsetof(OrtAllocator, Reserve));
#define SAME(own, theirs)                                                                  \\
  static_assert(offsetof(gp::onnx::OrtCustomOp, own) == offsetof(OrtCustomOp, theirs), #own); \\
  static_assert(kAgree<decltype(gp::onnx::OrtCustomOp::own), decltype(OrtCustomOp::theirs)>, #own);
SAME(get_name, GetName) SAME(get_provider, GetExecutionProviderType) SAME(destroy_kernel, KernelDestroy)
SAME(get_input_type, GetInputType) SAME(get_input_count, GetInputTypeCount)
SAME(get_output_type, GetOutputType) SAME(get_output_count, GetOutputTypeCount)
SAME(get_input_characteristic, GetInputCharacteristic) SAME(get_output_characteristic, GetOutputCharacteristic)
SAME(get_least_inputs, GetVariadicInputMinArity) SAME(get_inputs_are_alike, GetVariadicInputHomogeneity)
SAME(get_least_outputs, GetVariadicOutputMinArity) SAME(get_outputs_are_alike, GetVariadicOutputHomogeneity)
SAME(get_input_memory_type, GetInputMemoryType) SAME(create_kernel, CreateKernelV2) SAME(compute, KernelComputeV2)
static_assert(offsetof(gp::onnx::OrtCustomOp, release_aliases) == offsetof(OrtCustomOp, ReleaseAliasMap));
static_assert(gp::onnx::kRequired == INPUT_OUTPUT_REQUIRED && gp::onnx::kVariadic == INPUT_OUTPUT_VARIADIC);
static_assert(gp::onnx::kDefaultMemory == OrtMemTypeDefault);
static_assert(sizeof(gp::onnx::OrtApiBase) == sizeof(OrtApiBase));
static_assert(gp::onnx::kTensorKind == ONNX_TYPE_TENSOR && gp::onnx::kSequenceKind == ONNX_TYPE_SEQUENCE);
static_assert(gp::onnx::kMapKind == ONNX_TYPE_MAP && gp::onnx::kSparseKind == ONNX_TYPE_SPARSETENSOR);
static_assert(gp::onnx::kOptionalKind == ONNX_TYPE_OPTIONAL);
"""


def test_each_function_has_the_position_and_the_parameters_that_the_runtime_gives_it():
    command = [
        "c++",
        "-std=c++20",
        "-fsyntax-only",
        f"-I{ROOT}",
        f"-I{os.environ['ONNXRUNTIME_INCLUDE']}",
        "-xc++",
        "-",
    ]
    result = subprocess.run(command, input=CHECKS, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
