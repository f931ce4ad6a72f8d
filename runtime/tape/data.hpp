#pragma once

#include <memory>

#include "runtime/cluster/piece.hpp"
#include "runtime/memory/storage.hpp"

namespace pbricks::runtime::tape {

/// What is needed to make memory for some data.
struct Form {
  /// Of distributed data, those of the largest piece, so that all ranks count alike.
  std::int64_t bytes = 0;
  std::int64_t alignment = 8;
  /// Of distributed data: a piece without memory.
  std::shared_ptr<const detail::Piece> distributed;

  static Form Across(const detail::Piece& like, const ir::Extents& extents, std::int64_t element_size,
                     std::int64_t alignment);
  bool Suits(const Form& wanted) const;
};

/// The memory of a stream, of this rank's piece of a distributed one, or none.
struct Data {
  std::shared_ptr<Storage> storage;
  std::shared_ptr<detail::Piece> piece;

  /// It does not keep the piece alive.
  static Data Borrowing(detail::Piece* piece) { return {nullptr, {std::shared_ptr<void>(), piece}}; }
  /// Zeros.
  static Data Make(const Form& form);
  /// A piece that has no window yet.
  static Data Hollow(const Form& form);

  explicit operator bool() const { return storage || piece; }
  Guards& GetGuards() const { return storage ? storage->guards : piece->guards; }
  Form GetForm() const;
};

}  // namespace pbricks::runtime::tape
