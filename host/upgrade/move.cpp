#include "upgrade/move.hpp"

#include "core/host_api.hpp"
#include "core/service/commit.hpp"

namespace molt::host {
namespace {

using ReplyIds = std::vector<std::uint64_t>;

constexpr const char* failed_trial = "the new build has failed its trial";

Error refusal(std::string_view what, std::string_view cause = {}) {
  return detail::make_error(MOLT_REFUSED, std::string(what).append(cause));
}

Error failure_of_new_build(std::string_view what, const Error& cause) {
  return detail::make_error(MOLT_HANDLER_FAILED, std::string(what).append(cause.text()));
}

/// A reply that the old instance kept outside the image, or that the new build drops, has nobody left to answer it.
void release_replaced(Service& service, Instance& old, const ReplyIds& kept, const ReplyIds& surviving) {
  const Result<ReplyIds> let_go = service.release(old);
  const Error error =
      let_go ? detail::make_error(MOLT_HANDLER_FAILED,
                                  "the reply was dropped unanswered, since an upgrade did not carry it over")
             : let_go.error();
  for (const std::uint64_t reply : let_go ? *let_go : kept) {
    if (reply == MOLT_CURRENT || std::ranges::binary_search(surviving, reply)) continue;
    host_api.fail(&service, reply, detail::to_abi(error.code()), detail::to_abi(error.text()));
  }
  if (service.durability() != nullptr && !kept.empty()) service.recovery()->flush();  // some may have been posts
}

/// An instance that commits has resumed only when the node has its images. A durable one writes `restored` first.
Result<std::optional<Images>> resume_new(Service& service, std::string& restored) {
  if (service.durability() != nullptr) {
    Result<Image> image = service.save(service.instance(), service.generation()->state_version);
    if (!image) return failure_of_new_build("", image.error());
    restored = std::move(image).value().state;
  }
  if (const Result<> resumed = service.run_hook(MOLT_RESUME); !resumed)
    return failure_of_new_build("the new resume() failed: ", resumed.error());
  if (!service.commits()) return std::optional<Images>();
  Result<Images> images = service.make_recovery().save();
  if (!images) return failure_of_new_build("", images.error());
  if (const std::optional<Error> misfit =
          service.durability() != nullptr ? service.durability()->check(*images) : std::nullopt)
    return failure_of_new_build("", *misfit);
  return std::optional(std::move(images).value());
}

/// Swaps `other` in and resumes it, behind the commit. On success `other` is the old instance.
Result<> resume_and_commit(Service& service, Instance& other, Commit& commit, MovePermit& permit) {
  service.hold_effects(&commit.effects);
  service.swap_instance(other);
  std::string restored;
  Result<std::optional<Images>> images = resume_new(service, restored);
  Result<> outcome;
  if (!images) {
    outcome = images.error();
  } else if (service.generation()->has_failed_trial()) {
    outcome = refusal(failed_trial);
  } else if ((service.durability() != nullptr && service.lifecycle().killed()) || !permit.redeem()) {
    outcome = refusal("it was called off");
  }
  if (!outcome) service.swap_instance(other);
  service.hold_effects(nullptr);
  if (!outcome) return outcome;
  if (Recovery* recovery = service.recovery()) {
    recovery->go_on_from(std::move(images).value(), restored, commit.effects);
  } else {
    commit.confirm();
  }
  return outcome;
}

Result<> suspend_and_replace(Service& service, const std::shared_ptr<Generation>& next, const Crossing& crossing,
                             MovePermit& permit) {
  // One that has crashed moves from its last commit, or a build that keeps crashing could never be left.
  if (const Result<> suspended = service.run_hook(MOLT_SUSPEND); !suspended && !service.is_down())
    return refusal("suspend() failed: ", suspended.error().text());
  if (!service.instance().is_idle()) return refusal("suspend() left a coroutine waiting");
  if (!permit.is_valid()) return refusal("it was called off");

  Crossing::Lost lost;
  crossing.check_timers(service, lost);
  Result<Image> image = crossing.take_image(service, lost);
  if (!image) return image.error();
  if (!lost.empty())
    return refusal(fmt::format("it has used {} since the rehearsal; run the command again", fmt::join(lost, ", ")));
  Commit commit(std::move(image).value());
  ReplyIds kept = service.kept_replies();
  Result<ReplyIds> surviving = kept.empty() ? ReplyIds() : service.replies_in(commit.image, next);
  if (!surviving) return failure_of_new_build("", surviving.error());

  Instance other{Lease(next)};
  Result<> outcome = service.restore(other, commit.image);
  outcome = outcome ? resume_and_commit(service, other, commit, permit) : failure_of_new_build("", outcome.error());
  if (outcome) {
    service.retire(std::move(other), [&service, kept = std::move(kept), surviving = std::move(surviving).value()](
                                         Instance& old) { release_replaced(service, old, kept, surviving); });
  } else {
    service.retire(std::move(other), [&service](Instance& failed) { service.release(failed); });
  }
  return outcome;
}

}  // namespace

Result<std::string> save_state(Service& service) {
  Result<Image> image = service.save(service.generation()->state_version);
  if (!image) return image.error();
  return std::move(image).value().state;
}

Result<> move_service(Service& service, const std::shared_ptr<Generation>& next, const Crossing& crossing,
                      MovePermit& permit) {
  if (next->has_failed_trial()) return refusal(failed_trial);
  Result<> outcome = suspend_and_replace(service, next, crossing, permit);
  if (outcome || service.is_down()) return outcome;
  if (const Result<> resumed = service.run_hook(MOLT_RESUME); !resumed && !service.is_down())
    host_api.fault(&service, MOLT_HANDLER_FAILED, detail::to_abi("resume"), detail::to_abi(resumed.error().text()));
  return outcome;
}

}  // namespace molt::host
