// The exact Euclidean distance transform, one axis at a time.
//
// An element's cost is its squared distance to the nearest zero, moving only along the axes done so far. Along the next
// axis, each position finds the site in its line for which the site's cost plus the squared distance to it is least.
// That site never moves backwards as the position moves forwards. So a line is solved from coarse to fine, and each
// position searches only between the sites of the two coarser positions around it. Every position has its own thread.
// Where zeros are rare those sites can be far apart, so a long line is also cut into segments, and the search skips
// each segment whose least cost is too great.

constexpr double kUnreachable = 1e300;  // the cost of an element that has found no zero
constexpr int kBatch = 4;               // the search loads this many sites on each side at once
constexpr int kSegment = 32;            // sites
constexpr int kRefinement = 8;          // each level has this many times as many positions as the one before

__device__ inline double cost_of(bool is_set) { return is_set ? kUnreachable : 0; }
__device__ inline double cost_of(double cost) { return cost; }

template <class Cost>
__global__ void find_least_costs(double* least_costs, int count, int segments, const Cost* costs, int length,
                                 int stride) {
  const int element = thread_number();
  if (element >= count) return;
  int outer = element;
  const int inner = split_last(outer, stride);
  const int first = split_last(outer, segments) * kSegment;
  const Cost* const line = costs + outer * length * stride + inner;
  double least = kUnreachable;
#pragma unroll
  for (int i = 0; i < kSegment; ++i) least = fmin(least, cost_of(line[min(first + i, length - 1) * stride]));
  least_costs[element] = least;
}

// Finds the site of every `step`th position. `coarse` has the sites of the level before, with `coarse_per_line` in each
// line, or 0 at the first level. A line with no zero in reach gets -1. Of two sites that tie the first wins, as in
// SciPy. `least_costs` has `segments` in each line, which is 0 for short lines.
template <class Cost>
__global__ void find_nearest(int* sites, double* totals, bool keeps_totals, int count, int per_line, int step,
                             const int* coarse, int coarse_per_line, const double* least_costs, int segments,
                             const Cost* costs, int length, int stride, double squared_spacing) {
  const int element = thread_number();
  if (element >= count) return;
  int outer = element;
  const int inner = split_last(outer, stride);
  const int number = split_last(outer, per_line);
  const int position = number * step;
  const int line = outer * length * stride + inner;

  int low = 0, high = length - 1;
  if (coarse_per_line != 0) {
    const int before = number / kRefinement, after = (number + kRefinement - 1) / kRefinement;
    const int* const coarse_line = coarse + outer * coarse_per_line * stride + inner;
    const int first = coarse_line[before * stride];
    const int last = after < coarse_per_line ? coarse_line[after * stride] : high;
    low = min(first, last);  // rounding may swap two sites that tie
    high = max(first, last);
  }

  double best = kUnreachable;
  int best_site = -1;
  const auto consider = [&](int site) {
    const double distance = site - position;
    const double total = cost_of(costs[line + site * stride]) + squared_spacing * (distance * distance);
    if (total < best || (total == best && site < best_site)) {
      best = total;
      best_site = site;
    }
  };
  const auto consider_segment = [&](int segment) {
    const int first = max(segment * kSegment, low), last = min((segment + 1) * kSegment - 1, high);
    if (first > last) return;
    const double least = least_costs[(outer * segments + segment) * stride + inner];
    const double distance = max(max(first - position, position - last), 0);
    if (least == kUnreachable || least + squared_spacing * (distance * distance) > best) return;
#pragma unroll 8
    for (int site = first; site <= last; ++site) consider(site);
  };
  const int centre = min(max(position, low), high);
  if (low >= 0 && segments != 0 && high - low > 2 * kSegment) {
    const int middle = centre / kSegment;
    consider(centre);
    consider_segment(middle);
    for (int reach = 1; middle - reach >= low / kSegment || middle + reach <= high / kSegment; ++reach) {
      const double distance = abs(centre - position) + (reach - 1) * kSegment;
      if (squared_spacing * (distance * distance) > best) break;
      consider_segment(middle - reach);
      consider_segment(middle + reach);
    }
  } else if (low >= 0) {
    consider(centre);
    for (int reach = 1; centre - reach >= low || centre + reach <= high; reach += kBatch) {
      const double distance = abs(centre - position) + reach;
      if (squared_spacing * (distance * distance) > best) break;
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        consider(max(centre - reach - i, low));
        consider(min(centre + reach + i, high));
      }
    }
  }
  sites[element] = best_site;
  if (keeps_totals) totals[element] = best;
}

struct Spacings {
  double along[kMaxRank];
};

// Follows each element's sites back through the axes, to its nearest zero. `sites` has a row for each axis.
template <class Distance>
__global__ void trace_nearest(Distance* distances, bool keeps_distances, int* indices, bool keeps_indices,
                              const int* sites, Shape shape, Spacings spacings) {
  const int element = thread_number();
  if (element >= shape.size) return;
  double total = 0;
  bool has_zero = true;
  for (int axis = shape.rank - 1, rest = element, place = element, stride = 1; axis >= 0; --axis) {
    const long long row = static_cast<long long>(axis) * shape.size;
    const int position = split_last(rest, shape.lengths[axis]);
    int site = sites[row + place];
    has_zero = has_zero && site >= 0;
    if (has_zero) {
      place += (site - position) * stride;
    } else {
      site = axis == 0 ? -1 : 0;  // SciPy measures from here if the array has no zero
    }
    const double distance = (site - position) * spacings.along[axis];
    total += distance * distance;
    if (keeps_indices) indices[row + element] = site;
    stride *= shape.lengths[axis];
  }
  if (keeps_distances) distances[element] = static_cast<Distance>(sqrt(total));
}
