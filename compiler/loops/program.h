// The loop IR: the steps that compute a graph for every binding of its sizes. Nothing in it is tied to a device.
#pragma once

#include <string>
#include <variant>

#include "compiler/loops/body.h"
#include "ir/graph.h"

namespace shapefuzz::compiler {

struct Buffer {
  DType dtype;
  Expr count;       ///< Of a buffer that the program allocates, which it does on first use.
  BufferId memory;  ///< Equal among buffers that may overlap, which only inputs do.
};

/// Where the elements of a tensor lie in a buffer.
struct Placement {
  BufferId buffer = -1;
  Dims dims{};
  Dims strides{};
  Expr offset{};
};

struct Store {
  BufferId buffer;
  Affine address;
  Ref value;
  std::optional<Opcode> combine{};  ///< In a reduction: `add`, `max` or `min`.
};

/// A loop nest. Each iteration runs the whole body and then its stores.
struct Kernel {
  Dims extents{};
  int parallel_loops = 0;  ///< The loops after these are reduced, and every store then has a `combine`.
  Body body{};
  std::vector<Store> stores{};
  std::optional<int> vector_loop{};
  bool in_order = false;  ///< An iteration may read what an earlier one stored, so none can run beside another.

  int loops() const { return static_cast<int>(extents.size()); }
  bool reduces() const { return stores.front().combine.has_value(); }
};

/// Binds `count` to the number of true elements in a contiguous mask, and lists their coordinates, one row for each.
struct Compaction {
  Placement mask;
  BufferId coordinates;
  ValueId count;
};

/// Products of f32 matrices. The operands have the same batch axes, and unit stride along one of their last two.
struct MatrixProduct {
  Placement left;
  Placement right;
  BufferId result;
};

/// Binds a symbol to the 64 bits at the start of a buffer.
struct ReadScalar {
  BufferId buffer;
  ValueId symbol;
};

struct Check {
  Requirement requirement;
  std::string op;
};

struct Release {
  BufferId buffer;
};

using Step = std::variant<Kernel, Compaction, MatrixProduct, ReadScalar, Check, Release>;

/// A Python scalar is a symbol; a float's holds its bits.
struct Scalar {
  ValueId symbol;
  DType dtype;
};

struct Program {
  std::vector<Buffer> buffers;
  size_t first_stride = 0;  ///< The symbols are the graph's values and then, from here on, strides of inputs.
  size_t symbol_count = 0;
  std::vector<std::variant<Placement, Scalar>> inputs;
  std::vector<Step> steps;
  std::vector<std::variant<Placement, Scalar>> outputs;
};

struct Accesses {
  std::vector<BufferId> reads;
  std::vector<BufferId> writes;
};

Accesses accesses(const Step& step);

/// Rebuilds a kernel with loop `i` replaced by `loops[i]`, and without the instructions that no store needs.
void rewrite_loops(Kernel& kernel, const Index& loops = {});

/// The addresses of a kernel's loads and stores, and the values of its `index` instructions.
std::vector<const Affine*> affine_uses(const Kernel& kernel);

std::string print_program(const Program& program, const Graph& graph);

}  // namespace shapefuzz::compiler
