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

}  // namespace gp::inspector
