# The package finds the compiler and the runtime relative to its place in the build.
foreach(file __init__.py _compiler.py _runtime.py py.typed)
  configure_file(symshape/${file} symshape/${file} COPYONLY)
endforeach()
