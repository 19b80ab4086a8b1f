// Code that may crash, hang or exit is tried in a probe: this same program, started again with a marker in place of its
// name. It is caught before main(), so every program that contains a node can probe, a user's test included.
//
// A probe loads the files that it is given, in order, and answers once for each. Then it answers each request. So when
// it dies, the answer that is missing says what it died of. A request may be many steps, which it counts without waking
// the node.
#pragma once

#include <molt/abi.h>

#include <functional>
#include <memory>
#include <molt/value.hpp>

#include "base/child.hpp"

namespace molt::host {

/// A probe's answer for a file.
struct ProbeReport {
  /// Why it is no module, if that is so.
  std::string error;
  std::string name;
  std::string schema;
  /// The paths of the shared libraries that it has brought with it.
  std::vector<std::string> libraries;
  bool saves = false;
  bool restores = false;
  bool takes_signals = false;
};
MOLT_STRUCT(ProbeReport, error, name, schema, libraries, saves, restores, takes_signals)

/// A request or an answer, after its size.
inline std::string framed(std::string_view bytes) {
  const std::size_t size = bytes.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size).append(bytes);
}

/// The node's end.
class Probe {
 public:
  /// For each answer, unless it is given longer.
  static constexpr Nanos patience = nanos(std::chrono::seconds(5));
  static constexpr const char* usual_suspect = "its static initialisers";

  /// `files` are open modules.
  Probe(const char* marker, const std::vector<int>& files);

  /// The answer for the next file. If the probe has died of it, the error says how, and to look at the `suspect`.
  ProbeReport loaded(std::string_view suspect = usual_suspect);
  /// Only queues it. The last one must have been answered.
  void ask(std::string_view request);
  /// The next answer, or how the probe has died: "it crashes", then `doing`, and then what is known. Each step has
  /// `timeout`.
  Result<std::string> answer(std::string_view doing, Nanos timeout = patience);
  /// How many steps of the latest request it had finished, if it has died.
  [[nodiscard]] std::uint64_t steps() const noexcept { return steps_; }

 private:
  /// True if it has taken any since the last look.
  bool count_steps();
  /// Sends and receives what it can, waiting briefly. False if the probe has closed its end.
  bool exchange();
  Error death(std::string_view doing, std::optional<Nanos> waited);

  Descriptor socket_;
  Descriptor errors_;
  Descriptor step_counter_;
  std::uint64_t steps_ = 0;
  std::unique_ptr<Child> child_;
  std::string unsent_;
  std::size_t sent_ = 0;
  std::string received_;
  /// The end of what it has written to stderr.
  std::string last_words_;
};

/// A file as the probe has it.
struct ProbedFile {
  void* library = nullptr;
  molt_module code{};
};

/// The probe's end, for a constructor function to call with its arguments. Returns unless this process is a probe with
/// that marker.
void serve_if_probe(int argc, char** argv, std::string_view marker,
                    const std::function<std::string(const std::vector<ProbedFile>&, std::string_view)>& answer);

/// In a probe: one more step of the request is done.
void finish_step();

/// The descriptor of a module that has been found sound, with null for whatever an older one lacks.
molt_module descriptor_of(void* library);

}  // namespace molt::host
