molt_own_module(auction SOURCES auction.cpp)
