// The functions of peers.hpp, with the arithmetic of formulas.hpp, in ISPC.

#define PIECES(n, size) (((n) + (size) - 1) / (size))
#define PIECE(i, n, size) i = taskIndex * (size) ... min((uniform int)(taskIndex + 1) * (size), n)

struct Body {
  float x, y, z, mass;
};

struct Vector {
  float x, y, z;
};

task void MandelbrotRow(uniform int side, uniform int limit, uniform int out[]) {
  const uniform int row = taskIndex;
  const uniform float step = 3.0f / side;
  foreach (column = 0 ... side) {
    const float real = step * column - 2.0f, imaginary = step * row - 1.5f;
    float x = real, y = imaginary;
    int count;
    for (count = 0; count < limit; ++count) {
      if (x * x + y * y >= 4) break;
      const float next_x = x * x - y * y + real, next_y = 2 * x * y + imaginary;
      // Finished lanes may hold anything, which saves two blends an iteration.
      unmasked {
        x = next_x;
        y = next_y;
      }
    }
    out[row * side + column] = count;
  }
}

export void Mandelbrot(uniform int side, uniform int limit, uniform int out[]) {
  launch[side] MandelbrotRow(side, limit, out);
}

static inline float NormalCdf(float d) {
  const float t = 1 / (1 + 0.2316419f * abs(d));
  float series = -1.821255978f + t * 1.330274429f;
  series = t * (0.31938153f + t * (-0.356563782f + t * (1.781477937f + t * series)));
  const float tail = 0.39894228f * exp(-0.5f * d * d) * series;
  return select(d > 0, 1 - tail, tail);
}

task void PriceOptions(uniform int n, const uniform float spot[], const uniform float strike[],
                       const uniform float years[], uniform float call[], uniform float put[]) {
  foreach (PIECE(i, n, 16384)) {
    const float spread = 0.3f * sqrt(years[i]);
    const float d1 = (log(spot[i] / strike[i]) + (0.02f + 0.5f * 0.3f * 0.3f) * years[i]) / spread;
    const float discounted = strike[i] * exp(-0.02f * years[i]);
    const float price = spot[i] * NormalCdf(d1) - discounted * NormalCdf(d1 - spread);
    put[i] = price - spot[i] + discounted;
    call[i] = price;
  }
}

export void BlackScholes(uniform int n, const uniform float spot[], const uniform float strike[],
                         const uniform float years[], uniform float call[], uniform float put[]) {
  launch[PIECES(n, 16384)] PriceOptions(n, spot, strike, years, call, put);
}

task void PullBodies(uniform int n, const uniform Body bodies[], uniform Vector out[]) {
  foreach (PIECE(i, n, 64)) {
    const Body self = bodies[i];
    Vector total = {0, 0, 0};
    for (uniform int j = 0; j < n; ++j) {
      const float dx = bodies[j].x - self.x, dy = bodies[j].y - self.y, dz = bodies[j].z - self.z;
      const float inverse = 1 / sqrt(dx * dx + dy * dy + dz * dz + 0.01f);
      const float strength = bodies[j].mass * inverse * inverse * inverse;
      total.x += dx * strength;
      total.y += dy * strength;
      total.z += dz * strength;
    }
    out[i] = total;
  }
}

export void NBody(uniform int n, const uniform Body bodies[], uniform Vector out[]) {
  launch[PIECES(n, 64)] PullBodies(n, bodies, out);
}

static inline uint8 EdgeStrength(const uniform uint8 up[], const uniform uint8 row[], const uniform uint8 down[],
                                 int left, int x, int right) {
  const int16 a = up[left], b = up[x], c = up[right], d = row[left], f = row[right];
  const int16 g = down[left], h = down[x], i = down[right];
  const int16 across = c + f + f + i - a - d - d - g, below = g + h + h + i - a - b - b - c;
  return min(max(across, -across) + max(below, -below), (uniform int16)255);
}

task void SobelRows(uniform int side, const uniform uint8 image[], uniform uint8 out[]) {
  for (uniform int y = taskIndex * 16; y < min((uniform int)(taskIndex + 1) * 16, side); ++y) {
    const uniform uint8* uniform up = image + (y > 0 ? y - 1 : y) * side;
    const uniform uint8* uniform row = image + y * side;
    const uniform uint8* uniform down = image + (y < side - 1 ? y + 1 : y) * side;
    foreach (x = 1 ... side - 1) out[y * side + x] = EdgeStrength(up, row, down, x - 1, x, x + 1);
    foreach (edge = 0 ... 2) {
      const int x = edge * (side - 1);
      out[y * side + x] = EdgeStrength(up, row, down, x - edge, x, x + 1 - edge);
    }
  }
}

export void Sobel(uniform int side, const uniform uint8 image[], uniform uint8 out[]) {
  launch[PIECES(side, 16)] SobelRows(side, image, out);
}

task void DiffusePlane(uniform int side, const uniform float cells[], uniform float out[]) {
  const uniform int z = taskIndex, last = side - 1;
  const uniform int front = z > 0 ? -side * side : 0, back = z < last ? side * side : 0;
  for (uniform int y = 0; y < side; ++y) {
    const uniform int up = y > 0 ? -side : 0, down = y < last ? side : 0, start = (z * side + y) * side;
#define DIFFUSE(i, left, right) \
  out[i] = 0.4f * cells[i] +    \
           0.1f * (cells[left] + cells[right] + cells[i + up] + cells[i + down] + cells[i + front] + cells[i + back])
    foreach (i = start + 1 ... start + last) DIFFUSE(i, i - 1, i + 1);
    DIFFUSE(start, start, start + 1);
    DIFFUSE(start + last, start + last - 1, start + last);
  }
}

export void Stencil(uniform int side, const uniform float cells[], uniform float out[]) {
  launch[side] DiffusePlane(side, cells, out);
}

task void MultiplyRows(uniform int rows, const uniform int starts[], const uniform int columns[],
                       const uniform float values[], const uniform float x[], uniform float y[]) {
  for (uniform int row = taskIndex * 4096; row < min((uniform int)(taskIndex + 1) * 4096, rows); ++row) {
    float total = 0;
    foreach (k = starts[row] ... starts[row + 1]) total += values[k] * x[columns[k]];
    y[row] = reduce_add(total);
  }
}

export void SparseProduct(uniform int rows, const uniform int starts[], const uniform int columns[],
                          const uniform float values[], const uniform float x[], uniform float y[]) {
  launch[PIECES(rows, 4096)] MultiplyRows(rows, starts, columns, values, x, y);
}
