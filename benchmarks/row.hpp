// A row of the table: one problem, and the peers that pbricks is held against on it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace benchmark {

class Bench;

/// The peer that is pbricks itself with `check_bounds` off.
inline constexpr const char* kUnchecked = "unchecked";

/// The peers that peers/libraries.py has timed.
inline constexpr const char* kLibraries = "library";

struct Target {
  std::vector<std::string> peers;  ///< The fastest of these counts.
  double ratio = 0;                ///< The least speed-up over it; 0 only reports it.
  double slack = 0;                ///< Being slower by no more than this many seconds also meets it.
  std::string set;                 ///< The rows that name the same set get a geometric mean and a worst row.
};

using Targets = std::vector<Target>;
inline constexpr std::nullopt_t kNotThere = std::nullopt;

inline const Target kBestCpuPeer{{"ispc", "openmp"}, 1};
/// Bounds checks may cost 5%.
inline const Target kCheapChecks{{kUnchecked}, 1 / 1.05};

struct Row {
  std::string name;
  void (*run)(Bench&);
  /// A row runs on the kinds of provider for which it has a list. One with an empty list calls Bench::Record.
  std::optional<Targets> cpu, gpu;
  bool is_everyday = false;
};

/// Call it in the initialiser of a global, in any file under rows/.
bool AddRows(const std::vector<Row>& rows);
const std::vector<Row>& Rows();

/// One line of the output.
struct Finding {
  std::string row, provider;
  std::string against;  ///< The peer, or what the figure is.
  std::string set;
  std::string note;  ///< Without a value: why there is none.
  std::optional<double> value;
  std::string unit = "x";  ///< A ratio must reach `bound`; any other figure must stay under it.
  double bound = 0;
  double seconds = 0, peer_seconds = 0;
  double work = 0;  ///< Per run, in `work_unit`.
  std::string work_unit;
  bool failed = false;  ///< A wrong result or an error, as opposed to a missed target.
};

}  // namespace benchmark
