// Fused kernels. The host writes a Body for each FusedKernel: its `Args`, and `at(args, element)`, which does the loads
// and the arithmetic. `at` returns a function that does the stores or, for a reduction, the last step's value.
#pragma once

#include "daemon/backend/cuda/kernels/fence.cuh"
#include "proto/ops/functors.hpp"

namespace gp::cuda {

template <unsigned kAxes, unsigned kOperands, unsigned kScalars>
class Element {
 public:
  Element(const FusedKernelArgs<kAxes, kOperands, kScalars>& args, unsigned number) : args_(args), number_(number) {
#pragma unroll
    for (unsigned axis = 0; axis < kAxes; ++axis) {
      const unsigned outer = axis + 1 < kAxes ? args.lengths[axis].quotient(number) : 0;
      positions_[axis] = static_cast<int>(number - outer * args.lengths[axis].value);
      number = outer;
    }
  }

  template <class T, bool kPacked>
  T& operand(unsigned index) const {
    UInt64 address = args_.addresses[index];
    if constexpr (kPacked) return reinterpret_cast<T*>(address)[number_];
#pragma unroll
    for (unsigned axis = 0; axis < kAxes; ++axis) {
      asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(address) : "r"(positions_[axis]), "r"(args_.strides[index][axis]));
    }
    return *reinterpret_cast<T*>(address);
  }

  template <class T>
  T scalar(unsigned index) const {
    const UInt64 words[] = {args_.scalars[index][0], args_.scalars[index][1]};
    T value;
    memcpy(&value, words, sizeof value);
    return value;
  }

  // The sequence's numbers are in the scalars from `index` on.
  template <class T, unsigned kKind>
  T generate(unsigned index) const {
    const auto* words = args_.scalars + index;
    const ops::Sequence sequence{
        static_cast<ops::Sequence::Kind>(kKind), words[0][0], words[0][1], __longlong_as_double(words[1][0]),
        __longlong_as_double(words[1][1]),       words[2][0], words[2][1]};
    return ops::element_of<T>(sequence, sequence.kind, number_);
  }

 private:
  const FusedKernelArgs<kAxes, kOperands, kScalars>& args_;
  unsigned number_;
  int positions_[kAxes];
};

template <class Functor, class Loop, class Out>
Out step(auto... inputs) {
  return ops::convert<Out>(ops::evaluate<Functor>(ops::convert<Loop>(inputs)...));
}

// All of a thread's loads come before its stores. Past the end, a thread repeats its first element, so that the loads
// need no branch.
template <class Body, unsigned kLeft>
void run_elements(const typename Body::Args& args, unsigned element, unsigned first) {
  const auto store = Body::at(args, element < args.count ? element : first);
  if constexpr (kLeft > 1) run_elements<Body, kLeft - 1>(args, element + kBlockThreads, first);
  if (element < args.count) store();
}

template <class Body, unsigned kPerThread>
void run_fused_kernel(const typename Body::Args& args) {
  const unsigned first = blockIdx.x * kBlockThreads * kPerThread + threadIdx.x;
  if (first < args.count) run_elements<Body, kPerThread>(args, first, first);
}

template <class Args>
struct BatchArgs {
  struct Member {
    Notices notices;
    Args args;
  };

  unsigned* arrivals;
  Member members[batch_capacity(sizeof(Member))];
};

// Each row of the grid runs one member of the batch.
template <class Body, unsigned kPerThread>
void run_batch(const BatchArgs<typename Body::Args>& batch) {
  const auto& member = batch.members[blockIdx.y];
  run_fused_kernel<Body, kPerThread>(member.args);
  finish_row(batch.arrivals, member.notices);
}

}  // namespace gp::cuda
