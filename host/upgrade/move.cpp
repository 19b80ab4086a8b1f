#include "upgrade/move.hpp"

#include "core/host_api.hpp"
#include "core/service/commit.hpp"
#include "loader/loader.hpp"

namespace molt::host {
namespace {

using ReplyIds = std::vector<std::uint64_t>;

Error refusal(std::string_view what, std::string_view cause = {}) {
  return detail::make_error(MOLT_REFUSED, std::string(what).append(cause));
}

Error failure_of_new_build(std::string_view what, const Error& cause) {
  return detail::make_error(MOLT_HANDLER_FAILED, std::string(what).append(cause.text()));
}

/// Restores the image into an instance that is released at once. An instance lets go of its kept replies when it is
/// released, so the result lists those that survive the move.
Result<ReplyIds> restore_and_release(Service& service, const std::shared_ptr<Generation>& next, const Image& image) {
  Instance trial{Lease(next)};
  const Result<> restored = service.restore(trial, image);
  ReplyIds kept = service.release(trial);
  if (!restored) return failure_of_new_build("", restored.error());
  return kept;
}

/// A reply that the old instance kept outside the image, or that the new build drops, has nobody left to answer it.
void release_replaced(Service& service, Instance& old, const ReplyIds& surviving) {
  for (const std::uint64_t reply : service.release(old)) {
    if (reply == MOLT_CURRENT || std::ranges::binary_search(surviving, reply)) continue;
    host_api.fail(&service, reply, detail::to_abi(molt_status_code(MOLT_HANDLER_FAILED)),
                  detail::to_abi("the reply was dropped unanswered, since an upgrade did not carry it over"));
  }
}

/// Swaps `other` in and resumes it, behind the commit. On success `other` is the old instance.
Result<> resume_and_commit(Service& service, Instance& other, Commit& commit, MovePermit& permit) {
  service.hold_effects(&commit.effects);
  service.swap_instance(other);
  Result<> outcome = service.run_hook(MOLT_RESUME);
  if (!outcome) {
    outcome = failure_of_new_build("the new resume() failed: ", outcome.error());
  } else if (!permit.redeem()) {
    outcome = refusal("it was called off");
  }
  if (!outcome) service.swap_instance(other);
  service.hold_effects(nullptr);
  if (outcome) commit.confirm();
  return outcome;
}

Result<> suspend_and_replace(Service& service, const std::shared_ptr<Generation>& next, const Crossing& crossing,
                             MovePermit& permit) {
  if (const Result<> suspended = service.run_hook(MOLT_SUSPEND); !suspended)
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
  const bool owes_replies = service.owed_replies() != nullptr && service.owed_replies()->has_kept();
  Result<ReplyIds> surviving = owes_replies ? restore_and_release(service, next, commit.image) : ReplyIds();
  if (!surviving) return surviving.error();

  Instance other{Lease(next)};
  Result<> outcome = service.restore(other, commit.image);
  outcome = outcome ? resume_and_commit(service, other, commit, permit) : failure_of_new_build("", outcome.error());
  if (outcome) {
    service.retire(std::move(other), [&service, surviving = std::move(surviving).value()](Instance& old) {
      release_replaced(service, old, surviving);
    });
  } else {
    service.retire(std::move(other), [&service](Instance& failed) { service.release(failed); });
  }
  return outcome;
}

}  // namespace

Result<std::string> save_state(Service& service) {
  Result<Image> image = service.save(Build::of(*service.generation().shared()).schema().state_version);
  if (!image) return image.error();
  return std::move(image).value().state;
}

Result<> move_service(Service& service, const std::shared_ptr<Generation>& next, const Crossing& crossing,
                      MovePermit& permit) {
  Result<> outcome = suspend_and_replace(service, next, crossing, permit);
  if (outcome) return outcome;
  if (const Result<> resumed = service.run_hook(MOLT_RESUME); !resumed)
    host_api.fault(&service, MOLT_HANDLER_FAILED, detail::to_abi("resume"), detail::to_abi(resumed.error().text()));
  return outcome;
}

}  // namespace molt::host
