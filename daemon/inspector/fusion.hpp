// Replaces runs of a model's small operators by fused layers, each of which takes one kernel. A small model's time is
// mostly its number of kernels.
#pragma once

#include "daemon/inspector/graph_editor.hpp"

namespace gp::inspector {

// For a model whose shapes follow from its inputs' shapes. It reads the image's options and analysis, and notes there
// what it has done. It leaves the model as it is if the options ask for few optimisations, or the runtime cannot load
// it.
void fuse_layers(const onnx::Runtime& runtime, bool has_tf32, onnx::ModelFile& model, pb::ModelImage& image);

// Its passes.
void fuse_attention(GraphEditor& graph);
void fuse_linear_layers(GraphEditor& graph, bool has_channels_last);
void fuse_convolutions(GraphEditor& graph);

// Without tensor cores, the most multiplications in a layer whose time is still mostly that of its launch.
inline constexpr int64_t kSmallLayerProducts = int64_t{1} << 25;

}  // namespace gp::inspector
