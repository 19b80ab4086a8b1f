molt_own_module(redis SOURCES redis.cpp)
