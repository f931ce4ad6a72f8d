// The problem of the row edge-flux, for its peers.
#pragma once

namespace peer {

struct Edges {
  int count, nodes;
  const int* ends;
  const double* weights;
  /// No two edges from color_starts[c] up to color_starts[c + 1] share a node. Only the peer "colors" gets
  /// its edges so.
  int colors;
  const int* color_starts;
};

/// Adds each edge's flux to one end and takes it from the other, `times` times over. It first sets `change`
/// to zero if it `clears`.
extern "C" void EdgeFlux(Edges edges, int times, bool clears, const double* u, double* change);

}  // namespace peer
