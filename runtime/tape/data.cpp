#include "runtime/tape/data.hpp"

namespace pbricks::runtime::tape {
namespace {

std::shared_ptr<detail::Piece> PieceLike(const detail::Piece& like, const ir::Extents& extents,
                                         const detail::ElementType& type) {
  auto piece = std::make_shared<detail::Piece>(like.transport, extents, type);
  piece->keeper = like.keeper;
  return piece;
}

}  // namespace

Form Form::Across(const detail::Piece& like, const ir::Extents& extents, std::int64_t element_size,
                  std::int64_t alignment) {
  std::shared_ptr<const detail::Piece> piece = PieceLike(like, extents, {element_size, alignment});
  return {Length(piece->OwnedBy(0)), alignment, std::move(piece)};
}

bool Form::Suits(const Form& wanted) const {
  if (bytes != wanted.bytes || alignment < wanted.alignment || !distributed != !wanted.distributed)
    return false;
  return !distributed || (&distributed->transport == &wanted.distributed->transport &&
                          distributed->extents == wanted.distributed->extents &&
                          distributed->type.size == wanted.distributed->type.size);
}

Data Data::Make(const Form& form) {
  if (!form.distributed) return {std::make_shared<Storage>(form.bytes, form.alignment)};
  Data data = Hollow(form);
  data.piece->window = data.piece->NewWindow();
  return data;
}

Data Data::Hollow(const Form& form) {
  return {nullptr, PieceLike(*form.distributed, form.distributed->extents, form.distributed->type)};
}

Form Data::GetForm() const {
  if (storage) return {storage->All().end, storage->Alignment()};
  return Form::Across(*piece, piece->extents, piece->type.size, piece->type.alignment);
}

}  // namespace pbricks::runtime::tape
