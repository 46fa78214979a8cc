// The general kernels of one loop dtype. They choose the function and the other dtypes at run time, and otherwise do
// exactly the arithmetic of the kernels in elementwise.cuh and fold.cuh, so they give the same bits.
#pragma once

#include "daemon/backend/cuda/kernels/elementwise.cuh"
#include "daemon/backend/cuda/kernels/fold.cuh"

namespace gp::cuda {

enum FunctionNumber : unsigned {
#define GP_ROW(Functor) kNumberOf##Functor,
  GP_FUNCTORS(GP_ROW)
#undef GP_ROW
};

// Stored has every dtype's storage, in the order of their numbers. The members that choose are not inlined, since that
// would multiply the time to compile them.
template <class Loop, class... Stored>
struct General {
  static constexpr unsigned kKind = ops::kSame<Loop, ops::Bool>                 ? ops::kBools
                                    : ops::kIsComplex<Loop>                     ? ops::kComplexes
                                    : ops::kIsFloat<Loop> || ops::kIsHalf<Loop> ? ops::kFloats
                                                                                : ops::kIntegers;

  static __noinline__ Loop load(unsigned dtype, UInt64 address) {
    Loop value{};
    unsigned number = 0;
    (void)((dtype == number++ && (value = ops::convert<Loop>(*reinterpret_cast<const Stored*>(address)), true)) || ...);
    return value;
  }

  template <class Value>
  static __noinline__ void store(unsigned dtype, UInt64 address, Value value) {
    unsigned number = 0;
    (void)((dtype == number++ && (*reinterpret_cast<Stored*>(address) = ops::convert<Stored>(value), true)) || ...);
  }

  template <class Functor>
  static void apply_one(unsigned dtype, UInt64 address, Loop a, Loop b, Loop c) {
    if constexpr ((Functor::kTraits.kinds & kKind) == 0) {
      __trap();  // the job's check has refused this
    } else if constexpr (Functor::kTraits.arity == 1) {
      store(dtype, address, ops::evaluate<Functor>(a));
    } else if constexpr (Functor::kTraits.arity == 2) {
      store(dtype, address, ops::evaluate<Functor>(a, b));
    } else {
      store(dtype, address, ops::evaluate<Functor>(a, b, c));
    }
  }

  // Stores the function's result at the address.
  static __noinline__ void apply(unsigned function, unsigned dtype, UInt64 address, Loop a, Loop b, Loop c) {
    switch (function) {
#define GP_ROW(Functor) \
  case kNumberOf##Functor: return apply_one<ops::Functor>(dtype, address, a, b, c);
      GP_FUNCTORS(GP_ROW)
#undef GP_ROW
    }
  }

  template <class Functor>
  static Loop fold_one(Loop a, Loop b) {
    if constexpr ((Functor::kTraits.kinds & kKind) != 0 && Functor::kTraits.folds != ops::Folds::kNo) {
      return Combining<Functor, Loop>::combine(a, b);
    } else {
      return a;  // the job's check has refused this
    }
  }

  static __noinline__ Loop fold(unsigned function, Loop a, Loop b) {
    switch (function) {
#define GP_ROW(Functor) \
  case kNumberOf##Functor: return fold_one<ops::Functor>(a, b);
      GP_FUNCTORS(GP_ROW)
#undef GP_ROW
    }
    return a;
  }

  // Like Combining.
  struct AnyCombining {
    using Total = Loop;
    Total start(Loop element, UInt64 /*index*/) const { return element; }
    Total combine(Total a, Total b) const { return fold(function, a, b); }
    Total extend(Total a, Total b) const { return fold(function, a, b); }
    Loop finish(Total total) const { return total; }

    unsigned function;
  };

  // Like Finding.
  struct AnyFinding {
    using Greatest = Finding<ops::Maximum, Loop>;
    using Least = Finding<ops::Minimum, Loop>;
    using Total = ops::Candidate<Loop>;
    Total start(Loop element, UInt64 index) const { return Least::start(element, index); }
    Total combine(Total a, Total b) const { return is_greatest ? Greatest::combine(a, b) : Least::combine(a, b); }
    Total extend(Total a, Total b) const { return is_greatest ? Greatest::extend(a, b) : Least::extend(a, b); }
    Int64 finish(Total total) const { return Least::finish(total); }

    bool is_greatest;
  };

  static void elementwise(const GeneralElementwiseArgs& args) {
    const UInt64 threads = UInt64{gridDim.x} * kBlockThreads;
    for (UInt64 element = UInt64{blockIdx.x} * kBlockThreads + threadIdx.x; element < args.count; element += threads) {
      Int64 offsets[kMaxOperands] = {};
      locate(args, element, offsets);
      Loop inputs[kMaxOperands] = {};
#pragma unroll
      for (unsigned i = 1; i < kMaxOperands; ++i) {
        if (args.dtypes[i] == kScalarInput) {
          memcpy(&inputs[i], args.operands[i].value, sizeof(Loop));
        } else {
          inputs[i] = load(args.dtypes[i], args.operands[i].value[0] + offsets[i]);
        }
      }
      apply(args.function, args.dtypes[0], args.operands[0].value[0] + offsets[0], inputs[1], inputs[2], inputs[3]);
    }
  }

  template <class Rule>
  static void reduce_by(const Rule& rule, const GeneralReduceArgs& args) {
    using Total = typename Rule::Total;
    const ReductionShare share(args, args.is_along, args.vector);
    const Line in(args.in, share.outer, share.inner);
    const auto element = [&](UInt64 index) {
      if (args.reads_totals) return in.at<Total>(index);
      return rule.start(load(args.in_dtype, in.address + index * in.stride), index);
    };
    Total total{};
    for (unsigned next = share.lane; next < share.vectors; next += args.lanes) {
      const UInt64 index = share.first + UInt64{next} * args.vector;
      Total some = element(index);
#pragma unroll 1
      for (unsigned j = 1; j < args.vector; ++j) some = rule.extend(some, element(index + j));
      total = next == share.lane ? some : rule.extend(total, some);
    }
    finish_reduction(rule, args, share, total,
                     [&](const Line& out, auto result) { store(args.out_dtype, out.address, result); });
  }

  static void reduce(const GeneralReduceArgs& args) {
    if (args.finds_index) return reduce_by(AnyFinding{args.function == kNumberOfMaximum}, args);
    reduce_by(AnyCombining{args.function}, args);
  }
};

template <class Kernels>
void general_elementwise(const GeneralElementwiseArgs& args) {
  Kernels::elementwise(args);
}

template <class Kernels>
void general_reduce(const GeneralReduceArgs& args) {
  Kernels::reduce(args);
}

}  // namespace gp::cuda
