#pragma once

#include <molt/molt.hpp>

struct Greet {
  std::string name = "world";
  using Reply = std::string;
};
MOLT_MESSAGE(Greet, name)
