// Findings as a table, or as one JSON object a line.
#pragma once

#include <cstdio>

#include "benchmarks/row.hpp"

namespace benchmark {

void PrintHeading();
void PrintFinding(const Finding& finding);
void WriteJson(std::FILE* file, const Finding& finding);

}  // namespace benchmark
