molt_own_module(gate STANDARD SOURCES gate.cpp)
