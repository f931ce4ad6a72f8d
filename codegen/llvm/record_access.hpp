#pragma once

#include "codegen/llvm/vector_access.hpp"

namespace pbricks::codegen {

/// Loads `length` consecutive values from each lane's address, and gives a vector for each place.
std::vector<llvm::Value*> LoadRecords(Lanes& lanes, llvm::Type* element, int length,
                                      const Addresses& addresses);

/// The reverse, for vectors of one type.
void StoreRecords(Lanes& lanes, llvm::ArrayRef<llvm::Value*> fields, const Addresses& addresses);

}  // namespace pbricks::codegen
