// Solves for the flow round a wing, draws the pressure, and finds how the lift grows with the angle of
// attack.
#include "airfoil.hpp"

#include <cstdio>

#include "support/arguments.hpp"

namespace pb = pbricks;

namespace {

/// Red where the air presses harder than far away, and blue where it sucks.
Image<Rgb> Draw(const airfoil::Mesh& mesh, std::span<const airfoil::State> flow) {
  constexpr int kHeight = 600, kWidth = 900, kChord = 500;
  Image<Rgb> picture{kHeight, kWidth, std::vector<Rgb>(kHeight * kWidth, {64, 64, 64})};
  for (int cell = 0; cell < mesh.Size(); ++cell) {
    const auto corner = [&](int which) {
      const Point at = mesh.Corner(cell, which);
      return Point{kWidth / 2.0 + kChord * at.x, kHeight / 2.0 - kChord * at.y};
    };
    const double excess =
        (flow[cell].Pressure() - 1 / airfoil::kGamma) / (airfoil::kMach * airfoil::kMach / 2);
    const auto pale = static_cast<std::uint8_t>(255 * (1 - std::min(std::abs(excess), 1.0)));
    for (const int first : {0, 2})
      FillTriangle(picture, corner(first), corner(first + 1), corner((first + 2) % 4),
                   excess > 0 ? Rgb{255, pale, pale} : Rgb{pale, pale, 255});
  }
  return picture;
}

}  // namespace

int main(int argc, char** argv) try {
  const Arguments arguments(argc, argv, 0, 3, "airfoil [CELLS_AROUND [DEGREES [PICTURE.png]]]");
  const airfoil::Mesh mesh(arguments.Number(1, 96, 12, 4000));
  const double radians = arguments.Number(2, 3, 0, 8) * std::numbers::pi / 180;
  const std::string path = arguments.Output(3, "airfoil.png");

  pb::Stream<airfoil::State> flow(pb::Shape{mesh.Size()}, airfoil::FreeStream(radians));
  const pb::Stream<double> angle(pb::Shape{1}, radians);
  pb::Stream<double> lift;
  pb::Tape tape;
  const pb::Variable<double> by_angle = tape.Watch(angle);
  tape.Record([&] { lift = airfoil::Lift(mesh, angle, flow); });
  tape.Backward(lift);
  const double gradient = tape.Gradient(by_angle).Read()[0];
  SavePng(path, Draw(mesh, flow.Read()));

  constexpr double kStep = 1e-4;
  const auto lift_at = [&](double other) {
    return airfoil::Lift(mesh, pb::Stream(pb::Shape{1}, other), flow).Read()[0];
  };
  const double above = lift_at(radians + kStep),
               difference = (above - lift_at(radians - kStep)) / (2 * kStep);
  const bool agree = std::abs(gradient - difference) < 1e-3 * std::abs(difference);
  std::printf("%d cells: lift %.4f, rising by %.4f a radian; differences give %.4f, %s\nwrote %s\n",
              mesh.Size(), lift.Read()[0], gradient, difference, agree ? "the same" : "DIFFERENT",
              path.c_str());
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "airfoil: %s\n", error.what());
  return 1;
}
