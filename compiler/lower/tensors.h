// The few primitives that every op is lowered to.
//
// A tensor is a recipe for its element at any index. Pointwise ops and views only compose recipes, which is what fuses
// them into their consumers; a kernel appears when a tensor has to be in memory.
#pragma once

#include <functional>
#include <memory>

#include "compiler/loops/program.h"

namespace shapefuzz::compiler {

struct Recipe {
  enum class Kind : uint8_t {
    computed,
    view,   ///< Of a buffer.
    owner,  ///< The whole of a contiguous buffer that was allocated for it.
  };

  DType dtype;
  Dims dims;
  std::function<Ref(Body&, const Index&)> element;
  int cost = 1;  ///< Roughly the instructions in `element`.
  Kind kind = Kind::computed;

  int rank() const { return static_cast<int>(dims.size()); }
  bool in_memory() const { return kind != Kind::computed; }
};

/// Shared, so that putting a tensor in memory spares all of its consumers the recipe.
using Tensor = std::shared_ptr<Recipe>;

/// Recipes that cost more than this are not worth running twice.
inline constexpr int cheap = 8;

Dims row_major_strides(const Dims& dims);
Affine dot(const Index& index, const Dims& strides);

Tensor generate(DType dtype, Dims dims, std::function<Ref(Body&, const Index&)> element, int cost = 1);
/// `source_index` gives, for an index of the result, that of the same element in `source`.
Tensor reindex(const Tensor& source, Dims dims, std::function<Index(const Index&)> source_index);
Tensor broadcast(const Tensor& source, const Dims& dims);
Tensor placed(DType dtype, const Placement& placement);
/// Of a tensor that is in memory.
Placement placement_of(const Tensor& tensor);
bool is_contiguous(const Tensor& tensor);

/// Appends steps to a program.
class Emitter {
 public:
  using Function = std::function<Ref(Body&, std::span<const Ref>)>;

  explicit Emitter(Program& program) : program_(&program) {}

  Program& program() const { return *program_; }
  void emit(Step step) { program_->steps.push_back(std::move(step)); }
  Tensor allocate(DType dtype, const Dims& dims);
  /// A buffer that is filled from outside, by the caller or an Alias. Unless `contiguous`, its strides are new symbols.
  Placement reserve(DType dtype, const Dims& dims, bool contiguous);
  /// Binds `symbol` to the first element, as an i64 or the bits of an f64.
  void read_scalar(const Tensor& tensor, ValueId symbol);

  /// Applies `function` to the elements of `operands`, broadcast to `dims`.
  Tensor map(DType dtype, const Dims& dims, std::vector<Tensor> operands, Function function, int cost = 1);
  Tensor map(Opcode opcode, const Tensor& a, const Tensor& b);
  Tensor cast(const Tensor& source, DType dtype);
  /// Keeps the reduced axes, with size 1. An empty axis gives the identity of `combine`.
  Tensor reduce(Opcode combine, const Tensor& source, const std::vector<bool>& reduced);
  Tensor reshape(const Tensor& source, const Dims& dims);

  /// Stores `source` into `destination`, which must load each element from a distinct place unless `in_order`.
  void assign(const Tensor& destination, const Tensor& source, bool in_order = false);
  Tensor copy(const Tensor& source);
  /// Puts `tensor` in memory unless it is there.
  Tensor materialize(const Tensor& tensor);
  Tensor contiguous(const Tensor& tensor);

  /// Whether computing `tensor` reads the memory of `destination`, other than each element in its own place.
  bool interferes(const Tensor& tensor, const Tensor& destination, bool allow_in_step) const;

 private:
  Program* program_;
};

/// The view that `reshape` can give without copying, or null.
Tensor reshape_view(const Tensor& source, const Dims& dims);

}  // namespace shapefuzz::compiler
