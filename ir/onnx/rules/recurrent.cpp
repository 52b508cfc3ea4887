// RNN, GRU and LSTM with their usual activations, unrolled over a sequence of literal length.
#include <algorithm>

#include "ir/onnx/rules/rules.h"

namespace shapefuzz::onnx {
namespace {

constexpr int64_t max_steps = 256;

/// One direction of a layer. Its weights have the rows of each gate one after another.
class Cell {
 public:
  Cell(Site& op, int direction) : op_(&op), direction_(direction), hidden_(op.same(2).dim(2)) {}

  Site& op() const { return *op_; }
  /// The rows of one gate in the input of that position.
  Term rows(int input, int gate) const {
    return op_->same(input)("select", 0, direction_)("slice", 0, hidden_ * gate, hidden_ * (gate + 1));
  }
  Term from_input(const Term& x, int gate) const { return affine(x, 1, gate, gate); }
  Term from_state(const Term& h, int gate, int gates) const { return affine(h, 2, gate, gates + gate); }
  Term both(const Term& x, const Term& h, int gate, int gates) const {
    const Term first = from_input(x, gate);
    return first + from_state(h, gate, gates);
  }

 private:
  Term affine(const Term& x, int weight, int gate, int bias) const {
    const Term matrix = rows(weight, gate);
    return x("linear", matrix, op_->has(3) ? Operand(rows(3, bias)) : None{});
  }

  Site* op_;
  int direction_;
  Expr hidden_;
};

/// The next state, of which the first part is also the output.
using Step = Terms (*)(const Cell&, const Term& x, const Terms& state);

Terms plain_step(const Cell& cell, const Term& x, const Terms& state) { return {cell.both(x, state[0], 0, 1)("tanh")}; }

Terms gru_step(const Cell& cell, const Term& x, const Terms& state) {
  const Term& h = state[0];
  const Term update = cell.both(x, h, 0, 3)("sigmoid");
  const Term reset = cell.both(x, h, 1, 3)("sigmoid");
  const Term carried =
      cell.op().flag("linear_before_reset") ? reset * cell.from_state(h, 2, 3) : cell.from_state(reset * h, 2, 3);
  const Term candidate = (cell.from_input(x, 2) + carried)("tanh");
  const Term kept = update * h;
  return {((1 - update) * candidate) + kept};
}

Terms lstm_step(const Cell& cell, const Term& x, const Terms& state) {
  const auto gate = [&](int index, const Term& memory) {
    const Term sum = cell.both(x, state[0], index, 4);
    return (cell.op().has(7) ? sum + (cell.rows(7, index) * memory) : sum)("sigmoid");
  };
  const Term kept = gate(2, state[1]) * state[1];
  const Term candidate = cell.both(x, state[0], 3, 4)("tanh");
  const Term memory = kept + (gate(0, state[1]) * candidate);
  const Term shown = memory("tanh");
  return {gate(1, memory) * shown, memory};
}

/// Gives the output at every step and then each part of the last state, all with an axis for the direction.
Terms one_direction(Site& op, Step step, int parts, const Term& x, int direction, bool backward) {
  const bool batch_first = op.flag("layout");
  const Cell cell(op, direction);
  Terms state;
  for (int input = 5; input < 5 + parts; ++input)
    state.push_back(op.has(input) ? op.same(input)("select", batch_first ? 1 : 0, direction)
                                  : op.builder().full({x.dim(1), op[2].dim(2)}, 0, x.dtype()));
  const int64_t steps = x.dim(0).evaluate({});
  Terms outputs;
  for (int64_t i = 0; i < steps; ++i) {
    state = step(cell, x("select", 0, backward ? steps - 1 - i : i), state);
    outputs.push_back(state[0]("unsqueeze", 0));
  }
  if (backward) std::ranges::reverse(outputs);
  state.insert(state.begin(), joined(outputs, 0));
  for (Term& result : state) result = result("unsqueeze", -3);
  return state;
}

Rule layer(Step step, int parts) {
  const auto expand = [=](Site& op) {
    const bool batch_first = op.flag("layout");
    require_rank(op[0], 3, 3);
    const Term x = batch_first ? op[0]("transpose", 0, 1) : op[0];
    const int64_t steps = x.dim(0).constant().value_or(0);
    if (steps < 1 || steps > max_steps)
      fail<Unsupported>("its sequence must have a literal length of 1 to {}", max_steps);
    if (op.has(4) && std::ranges::any_of(op.constants(4), [&](int64_t length) { return length != steps; }))
      throw Unsupported("its sequences differ in length");
    op.attribute("hidden_size");  // The weights show it too.
    const std::string direction = op.choice("direction", {"forward", "reverse", "bidirectional"});
    Terms results = one_direction(op, step, parts, x, 0, direction == "reverse");
    if (direction == "bidirectional") {
      const Terms backward = one_direction(op, step, parts, x, 1, true);
      for (size_t i = 0; i < results.size(); ++i) results[i] = joined({results[i], backward[i]}, -3);
    }
    for (Term& result : results) result = batch_first ? moved(result, -2, 0) : result;
    return results;
  };
  return {.expand = expand, .dtypes = dtypes::floats, .nan = Nan::open, .steering = {4}, .since = 7};
}

}  // namespace

void add_recurrent(Rules& rules) {
  rules["RNN"] = layer(plain_step, 1);
  rules["GRU"] = layer(gru_step, 1);
  rules["LSTM"] = layer(lstm_step, 2);
}

}  // namespace shapefuzz::onnx
