find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_raii.hpp REQUIRED)

add_library(SymShapeRuntime SHARED
  Callbacks.cpp
  CAPI.cpp
  Context.cpp
  CPU/CPUDevice.cpp
  CPU/ThreadPool.cpp
  CUDA/CopyKernel.cpp
  CUDA/CUDADevice.cpp
  CUDA/Driver.cpp
  ExternalWeights.cpp
  Manifest.cpp
  MappedFile.cpp
  Model.cpp
  NativeLibrary.cpp
  Operators.cpp
  Pool.cpp
  RecordingQueue.cpp
  Views.cpp
  Vulkan/Features.cpp
  Vulkan/PipelineCache.cpp
  Vulkan/VulkanDevice.cpp)
set_target_properties(SymShapeRuntime PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(SymShapeRuntime PRIVATE .)
target_include_directories(SymShapeRuntime SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_link_libraries(SymShapeRuntime
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
