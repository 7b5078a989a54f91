func.func @main(%x: tensor<?x?xf32>, %y: tensor<?xf32>) -> (tensor<?xf32>, tensor<2xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %left = shape.shape_of %x : tensor<?x?xf32> -> tensor<2xindex>
  %right = shape.shape_of %y : tensor<?xf32> -> tensor<1xindex>
  %witness = shape.cstr_broadcastable %left, %right : tensor<2xindex>, tensor<1xindex>
  %sum, %shape = shape.assuming %witness -> (tensor<?x?xf32>, tensor<2xindex>) {
    %both = shape.broadcast %left, %right : tensor<2xindex>, tensor<1xindex> -> tensor<2xindex>
    %rows = tensor.extract %both[%c0] : tensor<2xindex>
    %columns = shape.get_extent %both, %c1 : tensor<2xindex>, index -> index
    %row = symshape.view %y[1, -1] : tensor<?xf32> to tensor<1x?xf32>
    %a = symshape.broadcast %x[%rows, %columns] : tensor<?x?xf32> to tensor<?x?xf32>
    %b = symshape.broadcast %row[%rows, %columns] : tensor<1x?xf32> to tensor<?x?xf32>
    %c = arith.addf %a, %b : tensor<?x?xf32>
    shape.assuming_yield %c, %both : tensor<?x?xf32>, tensor<2xindex>
  }
  %count = shape.num_elements %shape : tensor<2xindex> -> index
  %target = tensor.from_elements %count : tensor<1xindex>
  %flat = tensor.reshape %sum(%target) : (tensor<?x?xf32>, tensor<1xindex>) -> tensor<?xf32>
  return %flat, %shape : tensor<?xf32>, tensor<2xindex>
}
