// What can be told from a model's graph alone. Wherever the graph leaves doubt, the answer is no.
#pragma once

#include "daemon/onnx/onnx.pb.h"

namespace gp::inspector {

struct Analysis {
  // These are as in pb::ModelImage.
  bool has_static_inputs = false;
  bool has_fixed_shapes = false;
  bool can_be_captured = false;
  bool suits_channels_last = false;
};

Analysis analyse(const onnx::ModelFile& model);

// Before version 4 of the format, every initializer was listed as an input, though no run could replace it.
inline bool can_replace_initializers(const onnx::ModelFile& model) { return model.ir_version() >= 4; }

inline bool is_standard(const onnx::Node& node) { return node.domain().empty() || node.domain() == "ai.onnx"; }

}  // namespace gp::inspector
