foreach(part player listing)
  molt_own_module(market_${part} SOURCES ${part}.cpp)
endforeach()
