//===- CustomCalls.cpp - Operators from other libraries -------------------===//

#include "GraphImporter.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace symshape {

/// Null for `None`. A string becomes its bytes.
static std::pair<Value, DType> toArgument(TensorBuilder &builder,
                                          const Datum &datum) {
  Body host(builder, builder.builder);
  if (const auto *tensor = datum.getIf<Tensor>())
    return {tensor->value, tensor->dtype};
  if (const auto *real = datum.getIf<SymFloat>())
    return {real->number.value, DType::Float64};
  if (const auto *real = datum.getIf<double>())
    return {host.get(*real, DType::Float64).value, DType::Float64};
  if (const auto *expr = datum.getIf<Expr>()) {
    DType dtype = expr->isCondition() ? DType::Bool : DType::Int64;
    return {host.get(*expr, dtype).value, dtype};
  }
  const auto *text = datum.getIf<std::string>();
  if (!text)
    return {Value(), DType::Bool};
  auto type = RankedTensorType::get(static_cast<int64_t>(text->size()),
                                    builder.getType(DType::UInt8));
  return {arith::ConstantOp::create(
              builder.builder, DenseElementsAttr::getFromRawBuffer(
                                   type, ArrayRef(text->data(), text->size()))),
          DType::UInt8};
}

void GraphImporter::importCustomCall(Scope &scope, const pt2::Node &node) {
  SmallVector<Value> inputs;
  SmallVector<StringRef> names;
  SmallVector<bool> areUnsigned;
  NamedAttrList absent;
  for (const auto &[name, argument] : node.inputs) {
    Datum datum = evaluate(scope, argument);
    const auto *list = datum.getIf<Datum::List>();
    size_t numEarlier = inputs.size();
    for (const Datum &item : list ? ArrayRef(*list) : ArrayRef(datum)) {
      auto [value, dtype] = toArgument(builder, item);
      if (!value && list)
        builder.fail() << "the list '" << name << "' cannot hold None";
      if (!value)
        continue;
      inputs.push_back(value);
      names.push_back(name);
      areUnsigned.push_back(dtype == DType::UInt8);
    }
    if (inputs.size() == numEarlier && !name.empty())
      absent.set(name, builder.builder.getStringAttr(list ? "[]" : "None"));
  }

  SmallVector<const pt2::Argument *> outputs;
  for (const pt2::Argument &output : node.outputs)
    for (const pt2::Argument &item : pt2::asList(output))
      if (item.getIf<pt2::Name>())
        outputs.push_back(&item);
  if (outputs.empty())
    builder.fail() << "a custom operator must return its results, and not "
                      "write to its arguments";

  // An integer comes back as a tensor of rank 0.
  Tensors results;
  SmallVector<Type> types;
  SmallVector<OpFoldResult> sizes;
  for (const pt2::Argument *output : outputs) {
    const pt2::TensorMeta *meta = findMeta(scope.graph, *output);
    if (!meta && !scope.graph.integers.count(output->getIf<pt2::Name>()->text))
      builder.fail()
          << "a custom operator can return only tensors and integers";
    Tensor &result = results.emplace_back(Tensor{
        {},
        {},
        meta ? readDType(builder, *meta).value_or(DType::Bool) : DType::Int64});
    SmallVector<int64_t> shape;
    for (const pt2::Size &size :
         meta ? ArrayRef(meta->sizes) : ArrayRef<pt2::Size>()) {
      std::optional<ParsedExpr> declared = signature.parseInteger(size.text);
      Expr expr = declared ? builder.simplify(declared->value) : Expr();
      result.shape.push_back(expr);
      sizes.push_back(
          expr ? builder.buildMixed(expr).front()
               : builder.builder.getIndexAttr(CustomCallOp::kOpenSize));
      shape.push_back(expr ? getStaticShape(expr).front()
                           : ShapedType::kDynamic);
    }
    types.push_back(
        RankedTensorType::get(shape, builder.getType(result.dtype)));
    areUnsigned.push_back(result.dtype == DType::UInt8);
  }
  if (builder.hasFailed())
    return;

  auto [library, name] = StringRef(node.target).split('.');
  auto [staticSizes, dynamicSizes] = decomposeMixedValues(sizes);
  auto call = CustomCallOp::create(
      builder.builder, types, (library + "::" + name).str(), inputs,
      builder.builder.getStrArrayAttr(names), dynamicSizes, staticSizes,
      absent.empty() ? nullptr
                     : absent.getDictionary(builder.builder.getContext()));
  if (llvm::is_contained(areUnsigned, true))
    call->setAttr(kUnsignedAttr,
                  builder.builder.getDenseBoolArrayAttr(areUnsigned));
  for (auto [output, result, value] :
       llvm::zip_equal(outputs, results, call.getResults())) {
    Tensor actual = builder.wrap(value);
    result.value = value;
    for (auto [size, open] : llvm::zip_equal(result.shape, actual.shape))
      size = size ? size : open;
    bind(scope, *output,
         findMeta(scope.graph, *output) ? Datum(result)
                                        : Datum(builder.read(result)));
  }
}

} // namespace symshape
