symshape_compiler_library(SymShapeConversion
  GPUToNVVM/GPUToNVVM.cpp
  GPUToVulkan/GPUToVulkan.cpp
  GPUToVulkan/VulkanMath.cpp
  HostToLLVM/Dependences.cpp
  HostToLLVM/Explanation.cpp
  HostToLLVM/HostFunction.cpp
  HostToLLVM/HostToLLVM.cpp
  HostToLLVM/Manifest.cpp
  Kernel/ElementEmitter.cpp
  Kernel/Kernel.cpp
  Kernel/LoopEmitter.cpp
  Kernel/Numerics.cpp
  KernelsToGPU/GPUAttention.cpp
  KernelsToGPU/GPUMatmul.cpp
  KernelsToGPU/KernelsToGPU.cpp
  KernelsToGPU/MatrixUnit.cpp
  KernelsToGPU/Tiles.cpp
  KernelsToVector/KernelsToVector.cpp
  KernelsToVector/VectorAttention.cpp
  KernelsToVector/VectorMath.cpp
  KernelsToVector/VectorMatmul.cpp
  LLVMCommon/BufferAt.cpp
<<<<<<< HEAD
  ShapeToSymShape/ShapeToSymShape.cpp
=======
  Math/Elementary.cpp
>>>>>>> 98bbb6c1c23ce421053a2fc0f2e0b2043d56194c
  SymShapeToLinalg/SymShapeToLinalg.cpp
  TosaToSymShape/TosaShapes.cpp
  TosaToSymShape/TosaToSymShape.cpp
  USES SymShapeAnalysis SymShapeBuilder)
target_include_directories(SymShapeConversion PRIVATE .)
