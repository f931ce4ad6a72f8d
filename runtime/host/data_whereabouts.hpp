#pragma once

#include <cstdint>

namespace pbricks::runtime {

/// Guesses whether a launch's data lies in the caches of all cores: it does if a recent launch of about the
/// same size ran on all of them. Then even a light launch should, since one core takes several times as long
/// to fetch the data, and the next launch has to fetch it back.
class DataWhereabouts {
 public:
  /// Of a launch that has work enough for all cores.
  void NoteSpread(std::int64_t elements) {
    elements_ = elements;
    followers_ = elements >= kFewestElements ? kMostFollowers : 0;
  }

  /// Asked once for each launch that has not.
  bool IsSpread(std::int64_t elements) {
    if (followers_ == 0) return false;
    --followers_;
    return elements >= elements_ - elements_ / 4 && elements <= elements_ + elements_ / 4;
  }

 private:
  /// One core fetches fewer in the time that it takes to start the others.
  static constexpr std::int64_t kFewestElements = 4096;
  /// After so many light launches, the data may as well move to one core.
  static constexpr int kMostFollowers = 8;

  std::int64_t elements_ = 0;
  int followers_ = 0;
};

}  // namespace pbricks::runtime
