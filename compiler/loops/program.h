// The loop IR: the steps that compute a graph for every binding of its sizes. Nothing in it is tied to a device.
#pragma once

#include <string>
#include <variant>

#include "compiler/loops/body.h"
#include "ir/graph.h"

namespace shapefuzz::compiler {

/// The `memory` of a buffer that stands for others, which only the running program knows.
inline constexpr BufferId any_memory = -1;

struct Buffer {
  DType dtype;
  Expr count;       ///< The program allocates a buffer on first use, unless it is an input or an alias.
  BufferId memory;  ///< Equal among buffers that may overlap.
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
  std::optional<Opcode> combine{};  ///< In a reduction: `add`, `mul`, `max` or `min`.
};

/// A loop nest. Each iteration runs the whole body and then its stores.
struct Kernel {
  Dims extents{};
  int parallel_loops = 0;  ///< The loops after these are reduced, and every store then has a `combine`.
  Body body{};
  std::vector<Store> stores{};
  std::optional<int> vector_loop{};
  bool in_order = false;  ///< An iteration may read what an earlier one stored, so none can run beside another.
  bool streams = false;   ///< The vector loop runs inside the reduced ones, and the totals are kept in memory.
  int tiled_loops = 0;    ///< The first loops, which it shares with the other members of its Tiles.

  int loops() const { return static_cast<int>(extents.size()); }
  bool reduces() const { return stores.front().combine.has_value(); }
};

/// Binds `count` to the number of true elements in a contiguous mask, and lists their coordinates, one row for each.
struct Compaction {
  Placement mask;
  BufferId coordinates;
  ValueId count;
};

/// For each row of the contiguous `keys`, which are f64 or i64, the positions in stable order. NaN is the greatest.
struct Sort {
  Placement keys;
  BufferId order;
  bool descending;
};

/// Products of f32 matrices. All three have the same batch axes, and unit stride along one of their last two.
struct MatrixProduct {
  Placement left;
  Placement right;
  Placement result;
};

/// The next `members` steps, kernels and products whose first loops are `extents`, run one tile of those loops at a
/// time, so that what they pass on stays in the cache.
struct Tiles {
  Dims extents;
  int members;
  std::vector<BufferId> local;  ///< Nothing else uses these, so only one tile of each ever exists.
};

/// All at once, makes each target buffer stand for its source's elements, and binds the symbols among its strides.
struct Alias {
  struct Move {
    Placement target;
    Placement source;
  };
  std::vector<Move> moves;
};

struct Assign {
  ValueId symbol;
  Expr value;
};

struct Label {
  int id;
};

/// Goes on at a label unless `stay` is positive.
struct Jump {
  int label;
  Expr stay{};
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

using Step = std::variant<Kernel, Compaction, Sort, MatrixProduct, Tiles, Alias, ReadScalar, Assign, Label, Jump, Check,
                          Release>;

/// A Python scalar is a symbol; a float's holds its bits.
struct Scalar {
  ValueId symbol;
  DType dtype;
};

struct Program {
  std::vector<Buffer> buffers;
  size_t first_own_symbol = 0;  ///< The symbols are the graph's values and then, from here on, the program's own.
  size_t symbol_count = 0;
  int label_count = 0;
  std::vector<std::variant<Placement, Scalar>> inputs;
  std::vector<Step> steps;
  std::vector<std::variant<Placement, Scalar>> outputs;

  ValueId add_symbol() { return static_cast<ValueId>(symbol_count++); }
  /// Of an expression that is one of the program's own symbols, and so waits to be bound.
  std::optional<ValueId> own_symbol(const Expr& expr) const;
  bool may_overlap(BufferId a, BufferId b) const;
  /// For each buffer, whether the caller or an alias can reach it.
  std::vector<bool> escaping_buffers() const;
};

struct Accesses {
  std::vector<BufferId> reads;
  std::vector<BufferId> writes;
};

Accesses accesses(const Step& step);

/// Whether a step only computes elements. Any other may bind or check a size, or decide what runs.
bool only_computes(const Step& step);

/// Rebuilds a kernel with loop `i` replaced by `loops[i]`, and without the instructions that no store needs.
void rewrite_loops(Kernel& kernel, const Index& loops = {});

/// The addresses of a kernel's loads and stores, and the values of its `index` instructions.
std::vector<const Affine*> affine_uses(const Kernel& kernel);

std::string print_program(const Program& program, const Graph& graph);

}  // namespace shapefuzz::compiler
