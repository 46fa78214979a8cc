// Replaces runs of a model's small operators by fused layers, each of which takes one kernel. A small model's time is
// mostly its number of kernels.
#pragma once

#include "daemon/inspector/graph_editor.hpp"

namespace gp::inspector {

// For a model whose shapes follow from its inputs' shapes. It reads the image's options and analysis, and notes there
// what it has done. It leaves the model as it is if the options ask for few optimisations, or the runtime cannot load
// it.
void fuse_layers(const onnx::Runtime& runtime, onnx::ModelFile& model, pb::ModelImage& image);

// Its two passes.
void fuse_convolutions(GraphEditor& graph);
void fuse_attention(GraphEditor& graph);

// The most multiplications in a layer whose time is still mostly that of its launch. Larger ones need tensor cores.
inline constexpr int64_t kSmallLayerProducts = int64_t{1} << 25;

}  // namespace gp::inspector
