# The benchmark's modules as users build theirs: in a project of their own, on the installed SDK. For ../compare.py.
cmake_minimum_required(VERSION 3.25)
project(bench LANGUAGES NONE)
find_package(molt REQUIRED)

foreach(name actor driver mixer wanderer guarded guard purse teller hello)
  molt_add_module(${name} ../${name}.cpp)
  target_compile_options(${name} PRIVATE -O2)
endforeach()
