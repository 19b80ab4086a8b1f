#include "entity/starter.hpp"

#include "entity/entity.hpp"

namespace molt::host::entity {
namespace {

using Instances = std::vector<std::shared_ptr<Entity>>;

constexpr std::chrono::milliseconds look_interval{1};

Task<> await_starts(molt::Service& worker, const Directory::Parts& parts, const Instances& instances) {
  const Router& router = parts.router;
  const Nanos deadline =
      later(parts.clock.steady(), later(router.options().call_timeout, router.options().policy.start_timeout));
  for (const std::shared_ptr<Entity>& entity : instances) {
    for (;; co_await worker.sleep(look_interval)) {
      const std::optional<Snapshot> seen = router.find({router.address_of(entity->id()), {}});
      if (seen ? seen->phase == Phase::running : entity->is_over()) break;
      if (parts.clock.steady() > deadline)
        throw detail::make_error(MOLT_TIMEOUT, fmt::format("{} has not started; {}", entity->name(),
                                                           router.explain_timeout({entity->id()})));
    }
  }
}

Task<> migrate_all(molt::Service& worker, const Directory::Parts& parts, const Instances& instances) {
  const auto left = std::make_shared<std::atomic<std::size_t>>(instances.size());
  for (const std::shared_ptr<Entity>& entity : instances) {
    parts.router.run_on(entity->id(), [left, entity](Service* service) {
      if (service != nullptr) entity->migrate();
      --*left;
    });
  }
  const Nanos deadline = later(parts.clock.steady(), parts.router.options().call_timeout);
  while (*left != 0 && parts.clock.steady() < deadline) co_await worker.sleep(look_interval);
}

}  // namespace

Task<std::vector<Obstacle>> start_entities(molt::Service& worker, Directory& directory, Writer& writer,
                                           std::vector<std::string> names, bool migrates) {
  std::vector<Obstacle> failures;
  for (auto name = names.begin(); name != names.end();) {
    Instances started;
    for (; name != names.end(); ++name) {
      Directory::Found found = directory.reach_entity(*name, 0, Directory::Asker::ahead);
      if (found.entity) {
        started.push_back(std::move(found.entity));
      } else if (found.status != MOLT_UNREACHABLE) {
        if (!started.empty()) break;  // those before it may make room
        throw detail::make_error(found.status, directory.explain(found.status, *name));
      }
    }
    co_await await_starts(worker, directory.parts, started);
    for (const std::shared_ptr<Entity>& entity : started) {
      if (const std::optional<Error> failure = entity->start_failure())
        failures.push_back({entity->name(), std::string(failure->text().substr(0, Post::longest_error))});
    }
    if (!migrates) continue;
    co_await migrate_all(worker, directory.parts, started);
    co_await writer.flush();
  }
  co_return failures;
}

}  // namespace molt::host::entity
