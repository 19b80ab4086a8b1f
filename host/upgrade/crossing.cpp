#include "upgrade/crossing.hpp"

namespace molt::host {
namespace {

bool has_unknown(const Type& type) { return type.keeps_unknown || std::ranges::any_of(type.members, has_unknown); }

Type without_unknowns(Type type) {
  type.keeps_unknown = false;
  for (Type& member : type.members) member = without_unknowns(std::move(member));
  return type;
}

}  // namespace

bool LossPolicy::accepts(std::string_view field) const {
  return std::ranges::any_of(drop, [&](const std::string& dropped) { return is_within(field, dropped); });
}

Crossing::Crossing(const ModuleSchema& from, const ModuleSchema& to, LossPolicy policy)
    : policy_(std::move(policy)), own_version_(from.state_version) {
  Transition transition = compare(from, to);
  changes_ = std::move(transition.changes);
  version_ = transition.state_version;
  if (!version_) return;
  // A migration passes on only what was unknown already.
  if (version_ != own_version_) migrated_.emplace(from.state, without_unknowns(*transition.saved));
  bool needs_image = !policy_.drop.empty() && (has_unknown(*transition.saved) || has_unknown(*transition.restored));
  for (const Change& change : changes_) {
    const bool goes_by_use = policy_.rollback && change.loses;
    const std::string message = change.field.substr(0, change.field.find('.'));
    if (change.part == "state") {
      needs_image |= goes_by_use || change.kind == Change::Kind::unkept;
    } else if (goes_by_use && !policy_.accepts(change.field) && !is_within(change.field, message + ".reply") &&
               change.kind != Change::Kind::kept) {
      message_losses_.emplace(detail::hash_name(message), change.field);
    }
  }
  if (needs_image) crossing_.emplace(*transition.saved, *transition.restored);
}

Result<Image> Crossing::carry(Image image, const Resave& resave, Lost& lost) const try {
  return fit(migrate_back(std::move(image), resave, lost), resave, lost);
} catch (const Error& error) {
  return error;
}

/// A field that the earlier version lacks is lost, unless the hooks bring its values there and back.
Image Crossing::migrate_back(Image image, const Resave& resave, Lost& lost) const {
  if (!migrated_ || !version_) return image;
  const auto cut = [&types = *migrated_](const Image& own) { return prune(own.state, types.first, types.second, {}); };
  Image earlier = resave(image, *version_).value();
  note_cuts(cut(image), [&] { return cut(resave(earlier, own_version_).value()); }, lost);
  return earlier;
}

Image Crossing::fit(Image image, const Resave& resave, Lost& lost) const {
  if (!crossing_) return image;
  const auto is_accepted = [&](std::string_view field) { return policy_.accepts(field); };
  const auto cut = [&, &types = *crossing_](const Image& saved) {
    return prune(saved.state, types.first, types.second, is_accepted);
  };
  Pruned pruned = cut(image);
  // An upgrade's --drop lets a type become narrower, and a value that then does not fit still fails the rehearsal.
  if (policy_.rollback || pruned.misfits.empty()) image.state = std::move(pruned.encoded);
  if (policy_.rollback) std::ranges::remove_copy_if(pruned.misfits, std::inserter(lost, lost.end()), is_accepted);
  // No schema has defaults. So a field is unused if the old build, given an image without it, comes to the same values.
  note_cuts(pruned, [&] { return policy_.rollback ? cut(resave(image, image.version).value()) : Pruned(); }, lost);
  return image;
}

void Crossing::note_cuts(const Pruned& state, const std::function<Pruned()>& expected, Lost& lost) const {
  std::optional<Pruned> other;
  for (const auto& [field, values] : state.cut) {
    if (policy_.accepts(field)) continue;
    if (!other) other = expected();
    if (const auto found = other->cut.find(field); found == other->cut.end() || found->second != values)
      lost.insert(field);
  }
}

Result<Image> Crossing::take_image(Service& service, Lost& lost) const {
  Result<Image> image = service.save(own_version_);
  if (!image) return image;
  const auto resave = [&](const Image& given, std::uint32_t version) {
    Instance scratch{Lease(service.generation().shared())};
    const Result<> restored = service.restore(scratch, given);
    Result<Image> saved = restored ? service.save(scratch, version) : restored.error();
    service.release(scratch);
    return saved;
  };
  return carry(std::move(image).value(), resave, lost);
}

void Crossing::check_timers(Service& service, Lost& lost) const {
  if (message_losses_.empty() || !service.has_timers()) return;
  service.timers().each_type([&](std::uint64_t type) {
    for (auto [each, end] = message_losses_.equal_range(type); each != end; ++each) lost.insert(each->second);
  });
}

}  // namespace molt::host
