#include "upgrade/crossing.hpp"

#include "schema/prune.hpp"

namespace molt::host {

bool LossPolicy::accepts(std::string_view field) const {
  return std::ranges::any_of(drop, [&](const std::string& dropped) { return is_within(field, dropped); });
}

Crossing::Crossing(const ModuleSchema& from, const ModuleSchema& to, LossPolicy policy) : policy_(std::move(policy)) {
  Transition transition = compare(from, to);
  changes_ = std::move(transition.changes);
  version_ = transition.state_version;
  for (const Change& change : changes_) {
    const bool goes_by_use = policy_.rollback && change.loses;
    const std::string message = change.field.substr(0, change.field.find('.'));
    if (change.part == "state") {
      if (!states_ && (goes_by_use || change.kind == Change::Kind::unkept))
        states_.emplace(*transition.saved, *transition.restored);
    } else if (goes_by_use && !policy_.accepts(change.field) && !is_within(change.field, message + ".reply") &&
               change.kind != Change::Kind::kept) {
      message_losses_.emplace(detail::hash_name(message), change.field);
    }
  }
}

/// No schema has defaults. So a field is unused if the old build, given an image without it, comes to the same values.
Result<Image> Crossing::fit(Image image, const Resave& resave, Lost& lost) const try {
  if (!states_) return image;
  const auto& [saved, restored] = *states_;
  Pruned pruned = prune(image.state, saved, restored);
  const auto is_accepted = [&](const std::string& field) { return policy_.accepts(field); };
  std::erase_if(pruned.misfits, is_accepted);
  std::erase_if(pruned.cut, [&](const auto& entry) { return is_accepted(entry.first); });
  if (!policy_.rollback) {  // whose other losses have been accepted, so this is what an Unknown held
    for (const auto& [field, values] : pruned.cut) lost.insert(field);
    return image;
  }
  image.state = std::move(pruned.encoded);
  lost.merge(pruned.misfits);
  if (pruned.cut.empty()) return image;

  const Pruned defaults = prune(resave(image).value().state, saved, restored);
  for (const auto& [field, values] : pruned.cut) {
    const auto found = defaults.cut.find(field);
    if (found == defaults.cut.end() || found->second != values) lost.insert(field);
  }
  return image;
} catch (const Error& error) {
  return error;
}

Result<Image> Crossing::take_image(Service& service, Lost& lost) const {
  Result<Image> image = service.save(version());
  if (!image) return image;
  const auto resave = [&](const Image& given) {
    Instance scratch{Lease(service.generation().shared())};
    const Result<> restored = service.restore(scratch, given);
    Result<Image> saved = restored ? service.save(scratch, version()) : restored.error();
    service.release(scratch);
    return saved;
  };
  return fit(std::move(image).value(), resave, lost);
}

void Crossing::check_timers(Service& service, Lost& lost) const {
  if (message_losses_.empty() || !service.has_timers()) return;
  service.timers().each_type([&](std::uint64_t type) {
    for (auto [each, end] = message_losses_.equal_range(type); each != end; ++each) lost.insert(each->second);
  });
}

}  // namespace molt::host
