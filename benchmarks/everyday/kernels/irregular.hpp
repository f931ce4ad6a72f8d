// Searches and sparse data, where neighbouring elements do different amounts of work.
#pragma once

#include <vector>

#include "benchmarks/everyday/backend.hpp"

namespace everyday {

inline void BinarySearch(Setup& setup) {
  const int n = setup.Length(1 << 23), size = 1000000;
  pb::Stream<float> table =
      Generate<float>(setup, pb::Shape{size}, [](int i) { return i + 0.5f * Uniform(i, 2); });
  pb::Stream<float> keys = Random(setup, pb::Shape{n}, 1, 0, size);
  pb::Stream<int> found(pb::Shape{n});
  const auto kernel = [] KERNEL(pb::GatherStream<float> table, pb::InputStream<float> key,
                                pb::OutputStream<int> found) {
    int low = 0, high = table.Width();
    while (low < high) {
      const int middle = (low + high) / 2;
      if (table[middle] < key.Current())
        low = middle + 1;
      else
        high = middle;
    }
    found.Write(low);
  };
  setup.Time<int>({8.0 * n + 4.0 * size}, [&] { Run(kernel, table, keys, found); }, found, 0);
}

/// `left` is 0 in a leaf, which stands for the sphere that fills its box.
struct Node {
  Vec3 low, high;
  int left, right;
};

inline constexpr int kLeaves = 1 << 15;

/// One sphere in each cell of a cube, in Morton order.
inline pb::Stream<Node> SphereTree() {
  std::vector<Node> tree(2 * kLeaves);
  for (int i = 0; i < kLeaves; ++i) {
    float centre[3];
    for (int axis = 0; axis < 3; ++axis) {
      centre[axis] = Uniform(i, axis + 1) - 16;
      for (int bit = 0; bit < 5; ++bit) centre[axis] += (i >> (3 * bit + axis) & 1) << bit;
    }
    tree[kLeaves + i] = {{centre[0] - 0.125f, centre[1] - 0.125f, centre[2] - 0.125f},
                         {centre[0] + 0.125f, centre[1] + 0.125f, centre[2] + 0.125f},
                         0,
                         0};
  }
  for (int i = kLeaves - 1; i > 0; --i) {
    const Node a = tree[2 * i], b = tree[2 * i + 1];
    tree[i] = {{Min(a.low.x, b.low.x), Min(a.low.y, b.low.y), Min(a.low.z, b.low.z)},
               {Max(a.high.x, b.high.x), Max(a.high.y, b.high.y), Max(a.high.z, b.high.z)},
               2 * i,
               2 * i + 1};
  }
  return {tree, pb::Shape{2 * kLeaves}};
}

inline void Bvh(Setup& setup) {
  const pb::Shape shape = Plane(setup, 1024, 1024);
  pb::Stream<Node> nodes = SphereTree();
  pb::Stream<float> depth(shape);
  const auto kernel = [] KERNEL(pb::GatherStream<Node> nodes, pb::OutputStream<float> depth) {
    const float dx = (depth.X() + 0.5f) / depth.Width() - 0.5f,
                dy = (depth.Y() + 0.5f) / depth.Height() - 0.5f;
    const float ix = 1 / dx, iy = 1 / dy, eye = -20, dd = dx * dx + dy * dy + 1;
    float nearest = 100;
    int stack[32], top = 0;
    stack[top++] = 1;
    while (top > 0) {
      const Node node = nodes[stack[--top]];
      const float x0 = node.low.x * ix, x1 = node.high.x * ix, y0 = node.low.y * iy, y1 = node.high.y * iy;
      const float enter = Max(Max(Min(x0, x1), Min(y0, y1)), node.low.z - eye);
      const float leave = Min(Min(Max(x0, x1), Max(y0, y1)), node.high.z - eye);
      if (enter > leave || enter > nearest) continue;
      if (node.left != 0) {
        stack[top++] = node.right;
        stack[top++] = node.left;
        continue;
      }
      const float cx = node.low.x + 0.125f, cy = node.low.y + 0.125f, cz = node.low.z + 0.125f - eye;
      const float t = (cx * dx + cy * dy + cz) / dd, mx = cx - t * dx, my = cy - t * dy, mz = cz - t;
      const float inside = 0.125f * 0.125f - (mx * mx + my * my + mz * mz);
      if (inside > 0) nearest = Min(nearest, t - std::sqrt(inside / dd));
    }
    depth.Write(nearest);
  };
  setup.Time<float>({4.0 * shape.Size()}, [&] { Run(kernel, nodes, depth); }, depth);
}

struct SparseRow {
  KERNEL void operator()(pb::GatherStream<int> starts, pb::GatherStream<int> columns,
                         pb::GatherStream<float> values, pb::GatherStream<float> v,
                         pb::OutputStream<float> out) const {
    float sum = 0;
    for (int k = starts[out.X()]; k < starts[out.X() + 1]; ++k) sum += values[k] * v[columns[k]];
    out.Write(sum);
  }
};

template <class Kernel>
void PowerLawCsr(Setup& setup) {
  const int n = setup.Length(1 << 20);
  std::vector<int> offsets(n + 1);
  for (int i = 0; i < n; ++i)
    offsets[i + 1] = offsets[i] + static_cast<int>(Min(3 / std::pow(1.0 - Uniform(i, 4), 0.8), 20000.0));
  const int entries = offsets[n];
  pb::Stream<int> starts(offsets, pb::Shape{n + 1}),
      columns = Random<int>(setup, pb::Shape{entries}, 1, 0, n);
  pb::Stream<float> values = Random(setup, pb::Shape{entries}, 2), v = Random(setup, pb::Shape{n}, 3),
                    out(pb::Shape{n});
  setup.Time<float>(
      {8.0 * entries + 12.0 * n}, [&] { Run(Kernel{}, starts, columns, values, v, out); }, out, 1e-3);
}

}  // namespace everyday
