// Stencils, and solvers that are made of them.
#pragma once

#include "benchmarks/everyday/backend.hpp"

namespace everyday {

inline void Stencil27(Setup& setup) {
  const int n = setup.Length(320, 3);
  const pb::Shape shape{n, setup.Height(320, 3), setup.Width(320, 3)};
  pb::Stream<double> in = Random<double>(setup, shape, 1), out(shape);
  const auto kernel = [] KERNEL(pb::InputStream<double> in, pb::OutputStream<double> out) {
    double sum = 0;
    for (int dz = -1; dz <= 1; ++dz) {
      for (int dy = -1; dy <= 1; ++dy) {
        for (int dx = -1; dx <= 1; ++dx)
          sum += in.Neighbor(dz, dy, dx) / (8 << (dz * dz + dy * dy + dx * dx));
      }
    }
    out.Write(sum);
  };
  setup.Time<double>({16.0 * shape.Size(), 54.0 * shape.Size()}, [&] { Run(kernel, in, out); }, out, 1e-6);
}

/// Each `kRow` is a kernel of its own.
template <int kRow>
struct Relax {
  KERNEL void operator()(pb::InputStream<float> in, pb::OutputStream<float> out) const {
    out.Write(0.2f * (in.Current() + in.Neighbor(-1, 0) + in.Neighbor(1, 0) + in.Neighbor(0, -1) +
                      in.Neighbor(0, 1)));
  }
};

template <int kSide>
void Jacobi(Setup& setup) {
  const pb::Shape shape = Plane(setup, kSide, kSide);
  pb::Stream<float> start = Random(setup, shape, 1), a(shape), b(shape);
  setup.Time<float>(
      {200 * 8.0 * shape.Size()},
      [&] {
        Queue(Relax<kSide>{}, start, a);
        for (int step = 2; step < 200; ++step) {
          Queue(Relax<kSide>{}, a, b);
          std::swap(a, b);
        }
        Run(Relax<kSide>{}, a, b);
      },
      b);
}

template <class T, class Kernel = Relax<0>>
void OddStencil(Setup& setup) {
  const pb::Shape shape{setup.Height(8192) - 1, setup.Width(4096) + 1};
  pb::Stream<T> in = Random<T>(setup, shape, 1), out(shape);
  setup.Time<T>({2.0 * sizeof(T) * shape.Size()}, [&] { Run(Kernel{}, in, out); }, out);
}

struct Cell {
  float f[9];
};

inline void LatticeBoltzmann(Setup& setup) {
  const pb::Shape shape = Plane(setup, 2048, 2048);
  const auto make = [](int i) {
    Cell cell;
    for (int q = 0; q < 9; ++q) cell.f[q] = 0.1f + 0.02f * Uniform(9 * i + q, 1);
    return cell;
  };
  pb::Stream<Cell> in = Generate<Cell>(setup, shape, make), out(shape);
  const float omega = 1.2f;
  const auto kernel = [omega] KERNEL(pb::InputStream<Cell> in, pb::OutputStream<Cell> out) {
    const int ex[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, ey[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    Cell cell;
    float density = 0, ux = 0, uy = 0;
    for (int q = 0; q < 9; ++q) {
      cell.f[q] = in.Neighbor(-ey[q], -ex[q]).f[q];
      density += cell.f[q];
      ux += ex[q] * cell.f[q];
      uy += ey[q] * cell.f[q];
    }
    ux /= density;
    uy /= density;
    for (int q = 0; q < 9; ++q) {
      const float weight = q == 0 ? 4.0f / 9 : q < 5 ? 1.0f / 9 : 1.0f / 36, along = ex[q] * ux + ey[q] * uy;
      const float rest =
          weight * density * (1 + 3 * along + 4.5f * along * along - 1.5f * (ux * ux + uy * uy));
      cell.f[q] += omega * (rest - cell.f[q]);
    }
    out.Write(cell);
  };
  setup.Time<float>({72.0 * shape.Size()}, [&] { Run(kernel, in, out); }, out);
}

using In = pb::InputStream<double>;
using Out = pb::OutputStream<double>;

struct StartSolver {
  KERNEL void operator()(In b, Out x, Out r, Out p, pb::Reduce<double> rr) const {
    x.Write(0);
    r.Write(b.Current());
    p.Write(b.Current());
    rr.Sum(b.Current() * b.Current());
  }
};

struct ApplyLaplacian {
  KERNEL void operator()(In p, Out q, pb::Reduce<double> pq) const {
    const double value =
        4.01 * p.Current() - p.Neighbor(-1, 0) - p.Neighbor(1, 0) - p.Neighbor(0, -1) - p.Neighbor(0, 1);
    q.Write(value);
    pq.Sum(p.Current() * value);
  }
};

inline void ConjugateGradients(Setup& setup) {
  const pb::Shape shape = Plane(setup, 512, 512);
  pb::Stream<double> b = Random<double>(setup, shape, 1), x(shape), r(shape), p(shape), q(shape);
  const auto solve = [&] {
    double rr = 0;
    Run(StartSolver{}, b, x, r, p, rr);
    for (int iteration = 0; iteration < 100; ++iteration) {
      double pq = 0, next = 0;
      Run(ApplyLaplacian{}, p, q, pq);
      const double alpha = rr / pq;
      const auto advance = [alpha] KERNEL(In p, In q, Out x, Out r, pb::Reduce<double> rr) {
        const double residual = r.Current() - alpha * q.Current();
        x.Write(x.Current() + alpha * p.Current());
        r.Write(residual);
        rr.Sum(residual * residual);
      };
      Run(advance, p, q, x, r, next);
      const double beta = next / rr;
      const auto turn = [beta] KERNEL(In r, Out p) { p.Write(r.Current() + beta * p.Current()); };
      iteration < 99 ? Queue(turn, r, p) : Run(turn, r, p);
      rr = next;
    }
  };
  setup.Time<double>({100 * 88.0 * shape.Size()}, solve, x);
}

}  // namespace everyday
