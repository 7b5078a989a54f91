//===- Recurrent.cpp - Recurrent layers and their cells -------------------===//

#include "Operators.h"

using namespace mlir;

namespace symshape {
namespace {

enum class Cell : uint8_t { Tanh, Relu, Gru, Lstm };

struct CellWeights {
  const Tensor *input = nullptr, *hidden = nullptr;
  const Tensor *inputBias = nullptr, *hiddenBias = nullptr,
               *projection = nullptr;
};

int64_t getNumGates(Cell cell) {
  return cell == Cell::Lstm ? 4 : cell == Cell::Gru ? 3 : 1;
}

/// The next state, which is the hidden tensor and for an LSTM the cell's.
/// `fromInput` is the input's share of the gates.
Tensors step(TensorBuilder &builder, Cell cell, const CellWeights &weights,
             const Tensor &fromInput, ArrayRef<Tensor> state) {
  Tensor fromHidden =
      buildLinear(builder, state[0], *weights.hidden, weights.hiddenBias);
  if (builder.hasFailed() || fromInput.getRank() != 2 ||
      fromHidden.getRank() != 2 || state.back().getRank() != 2) {
    builder.fail() << "the input and the state must each be a batch of vectors";
    return Tensors(state);
  }
  // The formulas get the two shares of each gate, and then the last of the
  // state.
  Expr width = state.back().shape[1];
  SmallVector<Operand> operands;
  for (int64_t gate : llvm::seq(getNumGates(cell)))
    for (const Tensor *share : {&fromInput, &std::as_const(fromHidden)})
      operands.push_back(narrow(builder, *share, 1, width * gate, width));
  operands.push_back(state.back());
  DType dtype = state[0].dtype;
  auto map = [&](TensorBuilder::Formula formula) {
    return builder.map(operands, getMathType(dtype), dtype, formula);
  };

  if (cell == Cell::Tanh || cell == Cell::Relu)
    return {map([&](Body &x) {
      return cell == Cell::Tanh ? tanh(x[0] + x[1]) : maximum(x[0] + x[1], 0);
    })};
  if (cell == Cell::Gru)
    return {map([](Body &x) {
      Number fresh = tanh(x[4] + sigmoid(x[0] + x[1]) * x[5]);
      return fresh + sigmoid(x[2] + x[3]) * (x[6] - fresh);
    })};
  Tensor memory = map([](Body &x) {
    return sigmoid(x[2] + x[3]) * x[8] +
           sigmoid(x[0] + x[1]) * tanh(x[4] + x[5]);
  });
  operands = {operands[6], operands[7], memory};
  Tensor hidden =
      map([](Body &x) { return sigmoid(x[0] + x[1]) * tanh(x[2]); });
  if (weights.projection)
    hidden = builder.convert(
        buildLinear(builder, hidden, *weights.projection, nullptr), dtype);
  return {hidden, memory};
}

/// Empty, after an error, unless `hx` has the cell's tensors at this rank.
Tensors getState(TensorBuilder &builder, const Call &call, Cell cell,
                 int64_t rank) {
  Tensors state = call.getTensors("hx");
  if (state.size() == (cell == Cell::Lstm ? 2U : 1U) &&
      llvm::all_of(state,
                   [&](const Tensor &part) { return part.getRank() == rank; }))
    return state;
  builder.fail() << "the state does not fit the cell";
  return {};
}

Datum lowerCell(TensorBuilder &builder, const Call &call, Cell cell) {
  Tensors state = getState(builder, call, cell, 2);
  if (state.empty())
    return {};
  auto get = [&](StringRef name) { return call.get(name).getIf<Tensor>(); };
  CellWeights weights{get("w_ih"), get("w_hh"), get("b_ih"), get("b_hh")};
  Tensor fromInput = buildLinear(builder, call.getTensor("input"),
                                 *weights.input, weights.inputBias);
  return convertResults(builder, call,
                        step(builder, cell, weights, fromInput, state));
}

/// Takes [time, batch, features]. Gives the last state, and then the hidden
/// tensor of every step.
Tensors sweep(TensorBuilder &builder, Cell cell, const CellWeights &weights,
              const Tensor &input, Tensors state, bool isBackward) {
  Tensor fromInput =
      buildLinear(builder, input, *weights.input, weights.inputBias);
  if (builder.hasFailed() || fromInput.getRank() != 3)
    return {};
  Expr length = input.shape[0];
  Shape shape = state[0].shape;
  shape.insert(shape.begin(), length);
  state.push_back(builder.full(shape, 0.0, state[0].dtype));
  return builder.repeat(
      length, state, [&](Expr count, ArrayRef<Tensor> carried) {
        Expr time = isBackward ? length - 1 - count : count;
        Tensors next =
            step(builder, cell, weights, selectOne(builder, fromInput, 0, time),
                 carried.drop_back());
        Tensor row = builder.unsqueeze(next[0], 0);
        next.push_back(scatter(builder, CombiningKind::assign, carried.back(),
                               builder.full(row.shape, time, DType::Int64), row,
                               0, Collisions::None));
        return next;
      });
}

Datum lowerLayers(TensorBuilder &builder, const Call &call, Cell cell) {
  int64_t numLayers = call.getInt("num_layers"),
          numDirections = call.getBool("bidirectional") ? 2 : 1;
  if (call.getBool("train") && numLayers > 1)
    requireNoDropout(builder, call.getReal("dropout"));
  Tensors initial = getState(builder, call, cell, 3),
          parameters = call.getTensors("params");
  Tensor sequence = call.getTensor("input");
  auto numParameters = static_cast<int64_t>(parameters.size());
  int64_t perSweep = numLayers < 1 || numLayers > numParameters
                         ? 0
                         : numParameters / (numLayers * numDirections);
  bool hasBiases = call.getBool("has_biases");
  if (initial.empty() || sequence.getRank() != 3 ||
      perSweep < (hasBiases ? 4 : 2))
    return builder.fail()
           << "the input and the parameters do not fit the layers";
  sequence = builder.transpose(sequence, 0, call.getBool("batch_first"));
  builder.require(ge(sequence.shape[0], 1),
                  "a recurrent layer needs at least one step");
  for (const Tensor &part : initial)
    builder.require(eq(part.shape[1], sequence.shape[1]),
                    "the state must have the input's batch");

  SmallVector<Tensors> finals(initial.size());
  for (int64_t layer : llvm::seq(numLayers)) {
    Tensors outputs;
    for (int64_t direction : llvm::seq(numDirections)) {
      int64_t number = layer * numDirections + direction;
      const Tensor *own = &parameters[number * perSweep];
      CellWeights weights{own, own + 1, hasBiases ? own + 2 : nullptr,
                          hasBiases ? own + 3 : nullptr,
                          perSweep % 2 == 1 ? own + perSweep - 1 : nullptr};
      auto state = llvm::map_to_vector(initial, [&](const Tensor &part) {
        return selectOne(builder, part, 0, builder.constant(number));
      });
      Tensors results =
          sweep(builder, cell, weights, sequence, state, direction == 1);
      if (builder.hasFailed() || results.empty())
        return builder.fail() << "the weights do not fit the layer";
      outputs.push_back(results.pop_back_val());
      for (auto [stacked, part] : llvm::zip_equal(finals, results))
        stacked.push_back(builder.unsqueeze(part, 0));
    }
    sequence = builder.concatenate(outputs, 2, call.dtype);
  }
  Tensors results{builder.transpose(sequence, 0, call.getBool("batch_first"))};
  for (const Tensors &stacked : finals)
    results.push_back(builder.concatenate(stacked, 0, call.dtype));
  return convertResults(builder, call, results);
}

} // namespace

void addRecurrentOperators(OperatorTable &table) {
  auto add = [&](StringRef name, Cell cell) {
    table.add((name + "_cell").str(),
              "Tensor input, Tensor[] hx, Tensor w_ih, Tensor w_hh, "
              "Tensor? b_ih, Tensor? b_hh",
              with(lowerCell, cell));
    table.add((name + ".input").str(),
              "Tensor input, Tensor[] hx, Tensor[] params, bool has_biases, "
              "int num_layers, float dropout, bool train, "
              "bool bidirectional, bool batch_first",
              with(lowerLayers, cell));
  };
  add("rnn_tanh", Cell::Tanh);
  add("rnn_relu", Cell::Relu);
  add("gru", Cell::Gru);
  add("lstm", Cell::Lstm);
}

} // namespace symshape
