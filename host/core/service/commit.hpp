#pragma once

#include "core/service/held_effects.hpp"
#include "core/service/image.hpp"

namespace molt::host {

/// An image, and the effects that may leave only once that image is safe. What "safe" means is up to the commit's
/// owner: for an upgrade, that the new instance has resumed from it. (A Recovery keeps the two halves apart, since its
/// image comes last.)
///
/// Service::hold_effects() directs a service's effects here. The owner then confirms the commit, or destroys it, which
/// leaves no trace of them. Both happen in the service's turn.
class Commit {
 public:
  explicit Commit(Image saved) : image(std::move(saved)) {}
  Commit(const Commit&) = delete;
  Commit& operator=(const Commit&) = delete;
  ~Commit() { effects.roll_back(); }  // NOLINT(bugprone-exception-escape): only if memory runs out

  void confirm() { effects.release(); }

  Image image;
  HeldEffects effects;
};

}  // namespace molt::host
