#pragma once

#include <string>
#include <unordered_map>

#include "daemon/common/link.pb.h"
#include "daemon/onnx/onnx.pb.h"
#include "daemon/onnx/runtime.hpp"

namespace gp::inspector {

// By the values' names. A port with no axes may be a scalar, or have an unknown rank.
using ValueTypes = std::unordered_map<std::string, pb::ModelInfo::Port>;

// What the runtime can prove of the main graph's values from the shapes of its inputs. The shapes that the model
// declares for other values are ignored, since they are often stale. Throws if the runtime cannot load the graph.
ValueTypes infer_types(const onnx::Runtime& runtime, const onnx::ModelFile& model, const pb::ModelImage& image);

}  // namespace gp::inspector
