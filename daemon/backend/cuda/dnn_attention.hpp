// Attention as a graph of cuDNN's operations. cuDNN recognises this pattern, and runs it as one fused kernel.
#pragma once

#include <limits>

#include "daemon/backend/cuda/dnn_descriptor.hpp"

namespace gp::cuda {

// The graph's tensors have ids from 1: first the job's operands, then the scalars, then the virtual tensors.
class AttentionGraph {
 public:
  // The values that each run passes from the host.
  static std::vector<float> scalars_of(const ops::Attention& op) {
    std::vector<float> scalars{static_cast<float>(op.scale)};
    if (op.is_causal != 0) scalars.push_back(-std::numeric_limits<float>::infinity());
    return scalars;
  }

  AttentionGraph(const Checked<ops::Attention>& job, cudnnDataType_t type) {
    const auto operand = [&](const Operand& array, bool transposes) {
      Dims shape = array.shape;
      Dims strides = array.strides;
      for (int64_t& stride : strides) stride /= itemsize(array.dtype);
      if (transposes) {
        std::swap(shape[2], shape[3]);
        std::swap(strides[2], strides[3]);
      }
      return tensor(type, shape, strides).finalise();
    };
    const DnnDescriptor out = operand(job.operands[0], false);
    const DnnDescriptor queries = operand(job.operands[1], false);
    const DnnDescriptor keys = operand(job.operands[2], true);
    const DnnDescriptor values = operand(job.operands[3], false);
    std::vector<DnnDescriptor> scalars;
    while (scalars.size() < scalars_of(job.op).size()) {
      const Dims ones(4, 1);
      scalars.push_back(tensor(CUDNN_DATA_FLOAT, ones, ones).set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, true).finalise());
    }
    scores_shape_ = job.operands[1].shape;
    scores_shape_[3] = job.operands[2].shape[2];

    DnnDescriptor scores = matmul(queries, keys, virtual_tensor(CUDNN_DATA_FLOAT, scores_shape_));
    scores = pointwise({CUDNN_POINTWISE_MUL}, {scores, scalars[0]});
    if (job.op.is_causal != 0) {
      const DnnDescriptor rows = pointwise({CUDNN_POINTWISE_GEN_INDEX, CUDNN_DATA_INT32, 2}, {scores});
      const DnnDescriptor columns = pointwise({CUDNN_POINTWISE_GEN_INDEX, CUDNN_DATA_INT32, 3}, {scores});
      const DnnDescriptor is_seen = pointwise({CUDNN_POINTWISE_CMP_GE, CUDNN_DATA_BOOLEAN}, {rows, columns});
      scores = pointwise({CUDNN_POINTWISE_BINARY_SELECT}, {scores, scalars[1], is_seen});
    }
    scores = pointwise({CUDNN_POINTWISE_SUB}, {scores, reduce_rows(CUDNN_REDUCE_TENSOR_MAX, scores)});
    scores = pointwise({CUDNN_POINTWISE_EXP}, {scores});
    matmul(pointwise({CUDNN_POINTWISE_DIV, type}, {scores, reduce_rows(CUDNN_REDUCE_TENSOR_ADD, scores)}), values, out);
  }

  DnnDescriptor describe(cudnnHandle_t handle) const {
    return DnnDescriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
        .set_descriptors(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_)
        .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle)
        .finalise();
  }

 private:
  struct Pointwise {
    cudnnPointwiseMode_t mode;
    cudnnDataType_t result = CUDNN_DATA_FLOAT;
    int64_t axis = 0;  // only for CUDNN_POINTWISE_GEN_INDEX
  };

  DnnDescriptor tensor(cudnnDataType_t type, const Dims& shape, const Dims& strides) {
    return DnnDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, type)
        .set_all(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
        .set_all(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, ++last_id_)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, ops::Attention::kAlignmentBytes);
  }

  DnnDescriptor virtual_tensor(cudnnDataType_t type, const Dims& shape) {
    const Dims strides = Layout::contiguous(DType::kUInt8, shape).strides;
    return tensor(type, shape, strides).set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, true).finalise();
  }

  DnnDescriptor matmul(const DnnDescriptor& a, const DnnDescriptor& b, const DnnDescriptor& product) {
    DnnDescriptor settings(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
    settings.set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT).finalise();
    operations_.emplace_back(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a)
        .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b)
        .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, product)
        .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, settings)
        .finalise();
    return product;
  }

  // The result has the shape of the scores.
  DnnDescriptor pointwise(const Pointwise& how, std::initializer_list<DnnDescriptor> inputs) {
    constexpr std::array kInputs{CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                 CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    DnnDescriptor settings(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    settings.set(CUDNN_ATTR_POINTWISE_MODE, how.mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, how.result == CUDNN_DATA_BOOLEAN ? how.result : CUDNN_DATA_FLOAT);
    if (how.mode == CUDNN_POINTWISE_GEN_INDEX) settings.set(CUDNN_ATTR_POINTWISE_AXIS, how.axis);
    DnnDescriptor result = virtual_tensor(how.result, scores_shape_);
    DnnDescriptor& operation = operations_.emplace_back(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, settings.finalise());
    for (const DnnDescriptor& input : inputs) operation.set(kInputs.at(&input - inputs.begin()), input);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result).finalise();
    return result;
  }

  DnnDescriptor reduce_rows(cudnnReduceTensorOp_t function, const DnnDescriptor& scores) {
    DnnDescriptor settings(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
    settings.set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT).set(CUDNN_ATTR_REDUCTION_OPERATOR, function);
    DnnDescriptor result = virtual_tensor(CUDNN_DATA_FLOAT, {scores_shape_[0], scores_shape_[1], scores_shape_[2], 1});
    operations_.emplace_back(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, settings.finalise())
        .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, scores)
        .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result)
        .finalise();
    return result;
  }

  int64_t last_id_ = 0;
  Dims scores_shape_;
  std::vector<DnnDescriptor> operations_;
};

}  // namespace gp::cuda
