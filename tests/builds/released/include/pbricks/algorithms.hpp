// Parallel algorithms on Streams. Each runs on Options::provider or the current provider, waits,
// leaves its results there, and gives one Report for all of its launches.
#pragma once

#include "pbricks/algorithms/copy_if.hpp"
#include "pbricks/algorithms/histogram.hpp"
#include "pbricks/algorithms/scan.hpp"
#include "pbricks/algorithms/sort.hpp"
#include "pbricks/algorithms/tridiagonal.hpp"
#include "pbricks/pbricks.hpp"
