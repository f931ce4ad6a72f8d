// Kernel parameters as bare pointers with int indices and no checks, so that a peer compiles the very lambdas
// that pbricks runs. The back end that includes this defines INLINE and AddAtomically first.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

namespace plain {

struct Shape {
  Shape() = default;
  explicit Shape(int length) : width(length) {}
  Shape(int rows, int columns) : height(rows), width(columns) {}
  Shape(int planes, int rows, int columns) : depth(planes), height(rows), width(columns) {}
  std::int64_t Size() const { return std::int64_t{depth} * height * width; }

  int depth = 1, height = 1, width = 0;
};

struct Position {
  int z, y, x;
  bool far_from_ends;  ///< No neighbour in the row needs a clamp.
  double* total;       ///< This thread's part of a Reduce.
};

/// Has the members of every kind of parameter.
template <class T, bool kIsDomain>
struct Parameter {
  using Element = T;
  static constexpr bool kHasDomainShape = kIsDomain;

  INLINE int Width() const { return shape.width; }
  INLINE int Height() const { return shape.height; }
  INLINE int Depth() const { return shape.depth; }
  INLINE int X() const { return at.x; }
  INLINE int Y() const { return at.y; }
  INLINE int Z() const { return at.z; }

  INLINE T& operator[](int index) const { return data[index]; }
  INLINE T& operator()(int y, int x) const { return data[y * Width() + x]; }
  INLINE T& operator()(int z, int y, int x) const { return data[(z * Height() + y) * Width() + x]; }
  INLINE T& Current() const { return (*this)(Z(), Y(), X()); }
  INLINE T& Neighbor(int dy, int dx) const { return Neighbor(0, dy, dx); }
  INLINE T& Neighbor(int dz, int dy, int dx) const {
    return (*this)(Moved(Z(), dz, Depth()), Moved(Y(), dy, Height()),
                   at.far_from_ends ? X() + dx : Moved(X(), dx, Width()));
  }

  INLINE void Write(const T& value) const { Current() = value; }
  INLINE void AtomicAdd(int index, T value) const { AddAtomically(data + index, value); }
  INLINE void Sum(double value) const {
#ifndef __CUDACC__
#pragma clang fp reassociate(on)
#endif
    *at.total += value;
  }

  INLINE static int Moved(int from, int by, int length) {
    const int to = from + by;
    return by == 0 ? from : to < 0 ? 0 : to < length ? to : length - 1;
  }

  T* data;
  Shape shape;
  Position at;
};

template <class T>
using InputStream = Parameter<const T, true>;
template <class T>
using OutputStream = Parameter<T, true>;
template <class T>
using GatherStream = Parameter<const T, false>;
template <class T>
using ScatterStream = Parameter<T, false>;
using Item = Parameter<void*, true>;
template <class T>
struct Reduce : Parameter<T, false> {};

/// The shapes of one launch. Pointers travel apart from them, as parameters that can be `restrict`.
template <class... Params>
struct Launch {
  static constexpr bool kReduces = (std::is_same_v<Params, Reduce<double>> || ...);

  template <class... Args>
  explicit Launch(Args&... args) {
    Shape* next = shapes;
    (Take<Params>(*next++, args), ...);
  }

  template <class Param, class Arg>
  void Take(Shape& shape, Arg& arg) {
    if constexpr (std::is_same_v<Arg, double>) {
      total = &arg;
    } else if constexpr (std::is_same_v<Param, Item>) {
      shape = arg;
    } else {
      shape = arg.GetShape();
    }
    if (Param::kHasDomainShape) domain = shape;
  }

  template <class Kernel, std::size_t... kIndex>
  INLINE void Call(const Kernel& kernel, Position at, std::index_sequence<kIndex...> /*indices*/,
                   typename Params::Element*... data) const {
#ifndef __CUDACC__
    [[clang::always_inline]]
#endif
    kernel(Params{data, Params::kHasDomainShape ? domain : shapes[kIndex], at}...);
  }

  Shape domain, shapes[sizeof...(Params)];
  double* total = nullptr;
};

template <class Kernel, class... Params>
Launch<Params...> LaunchOf(void (Kernel::*)(Params...) const);

template <class Kernel>
using LaunchFor = decltype(LaunchOf(&Kernel::operator()));

template <class Arg>
auto PointerTo(Arg& arg) {
  if constexpr (requires { arg.Data(); }) {
    return arg.Data();
  } else {
    return nullptr;
  }
}

}  // namespace plain

namespace pb = plain;
