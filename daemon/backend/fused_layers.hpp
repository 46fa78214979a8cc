// The arguments of the kernels that run several of a model's operators at once. Every tensor is float32.
// Built by the host compiler and by NVRTC, which has no std::array.
// NOLINTBEGIN(modernize-avoid-c-arrays)
#pragma once

namespace gp {

struct Activation {
  enum class Kind : unsigned char {
    kNone,
    kClip,   // to between `first` and `second`
    kLeaky,  // multiplies negative values by `first`
    kSigmoid,
    kHardSigmoid,  // first * x + second, clipped to between 0 and 1
    kNormalCdf,
  };

  Kind kind;
  bool is_gate;  // the result is multiplied by x, as in swish and GELU
  float first, second;
};

struct LayerStage {
  const float* weights;
  const float* bias;  // may be null
  Activation activation;
};

// activation(input @ weights + bias + residual), for matrices. The operands of the products are rounded to TF32.
struct FusedLinear {
  static constexpr int kTermStep = 16;   // `terms` is a multiple of this
  static constexpr int kColumnStep = 4;  // and `columns` of this, unless the weights are transposed
  static constexpr int kAlignment = 16;  // of the input and the weights

  const float* input;  // (rows, terms)
  LayerStage stage;    // its weights are (terms, columns), or if they are transposed, (columns, terms)
  bool is_transposed;
  const float* residual;  // may be null
  float* output;
  int rows, terms, columns;
};

// One or two convolutions in two dimensions, and the operators that follow them. Images have their channels first.
struct FusedConvolution {
  static constexpr int kMostTerms = 64;    // in each sum of a dense convolution
  static constexpr int kPairedWindow = 3;  // the rows and columns of a convolution that follows a pointwise one

  struct Window {
    int rows, columns;
    int row_step, column_step;
    int top, left;  // the padding
  };

  const float* input;
  LayerStage pointwise;  // left out if it has no weights. A depthwise stage with steps of 1 or 2 must follow it
  LayerStage last;       // if it has no weights, the input is the result of a convolution that lacks its bias
  Window window;         // the last stage's; 1x1 if that has no weights
  bool is_depthwise;
  const float* residual;  // added before the last activation; may be null
  float* output;
  bool puts_channels_last;  // in the output
  int images, input_channels, input_height, input_width;
  int channels, height, width;
};

// softmax(query @ key * factors + mask) @ value, for each index of the first two axes.
struct FusedAttention {
  static constexpr int kRank = 4;
  static constexpr int kMostDepth = 64;
  static constexpr int kMostFactors = 3;

  template <class T>
  struct View {
    T* data;
    int strides[kRank];  // in elements
  };
  struct Factor {
    const float* value;  // may be null
    bool divides;
  };

  View<const float> query;  // (batch, heads, queries, depth)
  View<const float> key;    // (batch, heads, depth, keys)
  View<const float> value;  // (batch, heads, keys, depth)
  View<const float> mask;   // (batch, heads, queries, keys); may be null
  View<float> output;       // as the query
  Factor factors[kMostFactors];
  int batch, heads, queries, keys, depth;
};

}  // namespace gp
// NOLINTEND(modernize-avoid-c-arrays)
