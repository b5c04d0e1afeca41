// Checks and scales a user's rows, as taxokit.features does on the host. A warp takes a row.

// Column indices are in `narrow` or in `wide`. A dense matrix has neither.
struct Source {
  Vector<Index> start;
  Vector<int> narrow;
  Vector<Index> wide;
  Vector<float> value;
};

struct Features {
  Index columns;
  Vector<int> ids;
  Vector<float> scale, mean;
  Index unit;
};

__device__ inline Index column_at(const Source& X, Index row, Index i) {
  return X.narrow.size ? X.narrow[i] : X.wide.size ? X.wide[i] : i - X.start[row];
}

// A column's feature, or -1 if it has none.
__device__ inline int feature_of(const Features& features, Index column) {
  const Vector<int>& ids = features.ids;
  if (ids.size == 0) return column;
  Index at = bisect<Index>(0, ids.size, [&](Index k) { return ids[k] < column; });
  return at < ids.size && ids[at] == column ? at : -1;
}

// A sparse model's value, before its row is scaled to unit length. 0 is dropped.
__device__ inline float scaled(const Features& features, int feature, float x) {
  if (feature < 0) return 0;
  if (features.unit && fabsf(x) > 1) x = copysignf(1 + logf(fabsf(x)), x);
  return x * features.scale[feature];
}

// Sets `bad` unless the rows are finite, in range and ascending. Sizes start with a 0.
extern "C" __global__ void check_rows(Features features, Source X, Vector<Index> sizes,
                                      Vector<int> bad) {
  for (Index row : tasks<WARP>(X.start.size - 1)) {
    Index first = X.start[row], stop = X.start[row + 1], kept = 0;
    if (first < 0 || stop < first || stop > X.value.size) bad[0] = 1, stop = first = 0;
    for (Index i : share<WARP>(first, stop)) {
      Index column = column_at(X, row, i), before = i > first ? column_at(X, row, i - 1) : -1;
      if (column < 0 || column <= before || column >= features.columns) bad[0] = 1;
      else if (!(X.value[i] >= LOWEST && X.value[i] <= -LOWEST)) bad[0] = 1;
      else kept += scaled(features, feature_of(features, column), X.value[i]) != 0;
    }
    kept = sum<WARP>(kept);
    if (rank<WARP>() != 0) continue;
    sizes[row + 1] = features.mean.size ? features.mean.size + 1 : kept;
    if (row == 0) sizes[0] = 0;
  }
}

extern "C" __global__ void scale_rows(Features features, Source X, Sparse out) {
  for (Index row : tasks<WARP>(X.start.size - 1)) {
    Index at = out.start[row];
    for (Index left = X.start[row]; left < X.start[row + 1]; left += WARP) {
      Index i = left + rank<WARP>();
      int feature = i < X.start[row + 1] ? feature_of(features, column_at(X, row, i)) : -1;
      float x = feature < 0 ? 0 : scaled(features, feature, X.value[i]);
      unsigned kept = __ballot_sync(ALL, x != 0);
      Index place = at + lanes_before(kept);
      if (x != 0) out.index[place] = feature, out.value[place] = x;
      at += __popc(kept);
    }
    if (!features.unit) continue;
    __syncwarp();
    double squares = 0;
    for (Index i : share<WARP>(out.start[row], at)) squares += (double)out.value[i] * out.value[i];
    float length = sqrt(sum<WARP>(squares));
    for (Index i : share<WARP>(out.start[row], at)) out.value[i] /= length;
  }
}

// How many of each row's values are at least as large as its `least`. Sizes start with a 0.
extern "C" __global__ void count_kept(Sparse rows, Vector<float> least, Vector<Index> sizes) {
  for (Index row : tasks<WARP>(least.size)) {
    Index kept = 0;
    for (Index i : share<WARP>(rows.start[row], rows.start[row + 1]))
      kept += fabsf(rows.value[i]) >= least[row];
    kept = sum<WARP>(kept);
    if (rank<WARP>() != 0) continue;
    sizes[row + 1] = kept;
    if (row == 0) sizes[0] = 0;
  }
}

extern "C" __global__ void trim_rows(Sparse rows, Vector<float> least, Sparse out) {
  for (Index row : tasks<WARP>(least.size)) {
    Index at = out.start[row];
    for (Index left = rows.start[row]; left < rows.start[row + 1]; left += WARP) {
      Index i = left + rank<WARP>();
      bool stays = i < rows.start[row + 1] && fabsf(rows.value[i]) >= least[row];
      unsigned kept = __ballot_sync(ALL, stays);
      Index place = at + lanes_before(kept);
      if (stays) out.index[place] = rows.index[i], out.value[place] = rows.value[i];
      at += __popc(kept);
    }
  }
}

// A dense model has every feature in every row, and then a constant one.
extern "C" __global__ void standardise_rows(Features features, Source X, Sparse out) {
  Index count = features.mean.size;
  float shrink = 1 / sqrt((double)count);
  auto standard = [&](Index f, float x) {
    float deviations = (x - features.mean[f]) * features.scale[f];
    return shrink * fminf(fmaxf(deviations, -MAX_DEVIATIONS), MAX_DEVIATIONS);
  };
  for (Index row : tasks<WARP>(X.start.size - 1)) {
    Index at = out.start[row];
    for (Index f : share<WARP>(0, count + 1))
      out.index[at + f] = f, out.value[at + f] = f < count ? standard(f, 0) : 1;
    __syncwarp();
    for (Index i : share<WARP>(X.start[row], X.start[row + 1]))
      if (int f = feature_of(features, column_at(X, row, i)); f >= 0)
        out.value[at + f] = standard(f, X.value[i]);
  }
}

struct Splines {
  Matrix<float> knots;
  Vector<float> centre, blank;
};

// A table's feature in one row, whose indices are features already.
__device__ inline float splined(const Splines& splines, const Vector<float>& scale,
                                const Sparse& rows, Index row, int f) {
  Index stop = rows.start[row + 1];
  Index i = bisect(rows.start[row], stop, [&](Index k) { return rows.index[k] < f; });
  if (i == stop || rows.index[i] != f) return splines.blank[f];
  const float* knots = splines.knots[f];
  int last = splines.knots.stride - 1;
  float x = fminf(fmaxf(rows.value[i], knots[0]), knots[last]);
  int at = bisect(1, last, [&](int k) { return knots[k] < x; }) - 1;
  float place = at + (x - knots[at]) / fmaxf(knots[at + 1] - knots[at], 1e-37f);
  return (place - splines.centre[f]) * scale[f];
}

// Counts each row's features that are not 0. Sizes start with a 0.
extern "C" __global__ void count_splined(Splines splines, Vector<float> scale, Sparse rows,
                                         Vector<Index> sizes) {
  for (Index row : tasks<WARP>(rows.start.size - 1)) {
    Index kept = 0;
    for (int f : share<WARP>(0, (int)splines.blank.size))
      kept += splined(splines, scale, rows, row, f) != 0;
    kept = sum<WARP>(kept);
    if (rank<WARP>() != 0) continue;
    sizes[row + 1] = kept;
    if (row == 0) sizes[0] = 0;
  }
}

extern "C" __global__ void spline_rows(Splines splines, Vector<float> scale, Sparse rows,
                                       Sparse out) {
  for (Index row : tasks<WARP>(rows.start.size - 1)) {
    Index at = out.start[row];
    for (int left = 0; left < splines.blank.size; left += WARP) {
      int f = left + rank<WARP>();
      float x = f < splines.blank.size ? splined(splines, scale, rows, row, f) : 0;
      unsigned kept = __ballot_sync(ALL, x != 0);
      Index place = at + lanes_before(kept);
      if (x != 0) out.index[place] = f, out.value[place] = x;
      at += __popc(kept);
    }
  }
}

// Each row's sum of squares.
extern "C" __global__ void square_lengths(Sparse rows, Vector<double> squares) {
  for (Index row : tasks<WARP>(squares.size)) {
    double square = 0;
    for (Index i : share<WARP>(rows.start[row], rows.start[row + 1]))
      square += (double)rows.value[i] * rows.value[i];
    square = sum<WARP>(square);
    if (rank<WARP>() == 0) squares[row] = square;
  }
}

// Copies some rows. `rows.start` says where each of those begins, and `out.start` its size.
extern "C" __global__ void take_rows(Sparse rows, Sparse out) {
  for (Index row : tasks<WARP>(rows.start.size)) {
    Index shift = rows.start[row] - out.start[row];
    for (Index i : share<WARP>(out.start[row], out.start[row + 1]))
      out.index[i] = rows.index[i + shift], out.value[i] = rows.value[i + shift];
  }
}

// Hashes each row, as taxokit.arrays.fingerprints does.
extern "C" __global__ void hash_rows(Sparse rows, Vector<Index> hashes) {
  for (Index row : tasks<WARP>(hashes.size)) {
    unsigned long long total = 0;
    for (Index i : share<WARP>(rows.start[row], rows.start[row + 1])) {
      float value = rows.value[i];
      unsigned long long mixed = (unsigned long long)rows.index[i] << 32 | __float_as_uint(value);
      for (int round = 0; round < 2; ++round) mixed *= 0x9E3779B97F4A7C15ull, mixed ^= mixed >> 32;
      if (value != 0) total += mixed;
    }
    total = sum<WARP>(total);
    if (rank<WARP>() == 0) hashes[row] = total;
  }
}
