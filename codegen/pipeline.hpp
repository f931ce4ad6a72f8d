#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/program.hpp"
#include "codegen/runner.hpp"

namespace pbricks::codegen {

/// Why only the kernels that a launch derives from this one can be lowered. Empty if it can be itself.
std::string_view WhyNeedsLaunch(const ir::Kernel& kernel);

/// Specialises, tiles and lowers a kernel. It is quick and uses no LLVM. Throws Unsupported.
Program Lower(ir::Kernel kernel, const Target& target, const Request& request,
              const PassWatcher& watcher = {});

/// The passes that RunPasses knows, in the order in which Lower first runs them.
std::vector<std::string_view> PassNames();

/// Runs the named passes alone, as on the interior version of the request's schedule.
/// Throws Unsupported for an unknown name.
ir::Kernel RunPasses(ir::Kernel kernel, const Target& target, const Request& request,
                     std::span<const std::string> names);

}  // namespace pbricks::codegen
