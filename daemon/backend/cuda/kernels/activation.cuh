// The activations of fused layers.
#pragma once

#include "daemon/backend/fused_layers.hpp"

namespace gp::cuda {

// Keeps a NaN.
inline float clip(float x, float low, float high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

template <int kCount>
void activate(const Activation& activation, float (&values)[kCount]) {
  const auto apply = [&](auto function) {
#pragma unroll
    for (float& x : values) x = activation.is_gate ? x * function(x) : function(x);
  };
  const float first = activation.first;
  const float second = activation.second;
  switch (activation.kind) {
    case Activation::Kind::kNone: break;
    case Activation::Kind::kClip: apply([=](float x) { return clip(x, first, second); }); break;
    case Activation::Kind::kLeaky: apply([=](float x) { return x < 0 ? first * x : x; }); break;
    case Activation::Kind::kSigmoid: apply([](float x) { return 1 / (1 + expf(-x)); }); break;
    case Activation::Kind::kHardSigmoid: apply([=](float x) { return clip(fmaf(first, x, second), 0, 1); }); break;
    case Activation::Kind::kNormalCdf: apply([](float x) { return (1 + erff(x * 0.70710678F)) / 2; }); break;
  }
}

}  // namespace gp::cuda
