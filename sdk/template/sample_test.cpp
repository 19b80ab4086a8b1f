#include <molt/testing.hpp>

#include "messages.hpp"

int main(int argc, char** argv) try {
  molt::testing::Node node({.modules = {argv + 1, argv + argc}});
  const molt::Address greeter = node.launch("sample");
  node.call(greeter, Greet{});
  const std::string greeting = node.call(greeter, Greet{.name = "Ada"});
  if (!greeting.ends_with("Ada! You are visitor 2.")) throw std::runtime_error("unexpected greeting: " + greeting);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
