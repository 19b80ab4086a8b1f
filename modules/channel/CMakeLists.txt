molt_own_module(channel STANDARD SOURCES channel.cpp)
