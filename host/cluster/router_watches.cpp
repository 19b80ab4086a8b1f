// Watches across nodes, from both ends. A watch of `name@*` may have both on this node.
#include "cluster/router.hpp"
#include "core/core.hpp"

namespace molt::host::cluster {
namespace {

std::string target_text(const molt_target& target) {
  return target.name.size != 0 ? std::string(detail::view(target.name)) : Address(target.address).text();
}

}  // namespace

void Router::watch(ServiceId watcher, const molt_target& target) {
  const Links::Guard guard(links_);
  std::string text = target_text(target);
  if (watches_by_target_.contains({watcher, text})) return;
  Place place;
  molt_status status = locate(target, place);
  const Pair key{place.address.node, ++last_serial_};
  watches_by_target_[{watcher, text}] = key;
  watches_[key] = {watcher, std::move(text), place.address.id != 0 ? place.address : molt_address{}};

  const Frame frame{.kind = FrameKind::watch, .to = place.address.id, .call = key.second, .name = place.name};
  if (key.first == core_.node_id()) return serve_watch(key.first, frame);
  if (status == MOLT_OK) status = links_.queue(key.first, frame);
  if (status != MOLT_OK) end_watch(key, {}, molt_status_code(status));
}

void Router::unwatch(ServiceId watcher, const molt_target& target) {
  const Links::Guard guard(links_);
  if (const auto entry = watches_by_target_.extract({watcher, target_text(target)})) cancel_watch(entry.mapped());
}

void Router::watcher_ended(ServiceId watcher) {
  const Links::Guard guard(links_);
  auto entry = watches_by_target_.lower_bound({watcher, {}});
  for (; entry != watches_by_target_.end() && entry->first.first == watcher; entry = watches_by_target_.erase(entry))
    cancel_watch(entry->second);
}

void Router::cancel_watch(Pair watch) {
  watches_.erase(watch);
  if (watch.first == core_.node_id()) return drop_served(watch);
  links_.queue(watch.first, {.kind = FrameKind::unwatch, .call = watch.second});
}

void Router::end_watch(Pair watch, molt_address service, std::string_view failure) {
  const auto entry = watches_.extract(watch);
  if (!entry) return;
  const Watch& ended = entry.mapped();
  watches_by_target_.erase({ended.watcher, ended.target});
  core_.notify_exit(ended.watcher,
                    {Address(service.node != 0 ? service : ended.service),
                     ended.target.find('@') != std::string::npos ? ended.target : "", std::string(failure)});
}

void Router::lose_watches(NodeId node) {
  for (auto own = watches_.lower_bound({node, 0}); own != watches_.end() && own->first.first == node;)
    end_watch((own++)->first, {}, molt_status_code(MOLT_UNREACHABLE));
  for (auto far = served_.lower_bound({node, 0}); far != served_.end() && far->first.first == node;)
    drop_served((far++)->first);
}

void Router::serve_watch(NodeId node, const Frame& frame) {
  const Pair watch{node, frame.call};
  if (served_.size() >= most_entries) return report_exit(watch, {}, molt_status_code(MOLT_REFUSED));
  const ServiceId id = frame.name.empty() ? frame.to : core_.names().find(frame.name);
  if (!served_by_service_.contains(id)) {
    // Before any later frame is delivered, since that may be what ends the service.
    const bool alive = in_turn(id, [this, id](Context* service) {
      if (service != nullptr) {
        service->when_ended([this, id](const Ending& ending) { ended(id, ending.failure); });
      } else {
        ended(id, molt_status_code(MOLT_NO_SERVICE));
      }
    });
    if (!alive) return report_exit(watch, {}, molt_status_code(MOLT_NO_SERVICE));
  }
  std::set<Pair>& watchers = served_by_service_[id];
  if (served_.emplace(watch, id).second) watchers.insert(watch);
}

void Router::drop_served(Pair watch) {
  if (const auto entry = served_.extract(watch)) served_by_service_[entry.mapped()].erase(watch);
}

void Router::ended(ServiceId service, std::string_view failure) {
  const Links::Guard guard(links_);
  const auto entry = served_by_service_.extract(service);
  for (const Pair& watch : entry.mapped()) {
    served_.erase(watch);
    report_exit(watch, core_.address_of(service), failure);
  }
}

void Router::report_exit(Pair watch, molt_address service, std::string_view failure) {
  if (watch.first == core_.node_id()) return end_watch(watch, service, failure);
  links_.queue(
      watch.first,
      {.kind = FrameKind::exited, .from = service, .call = watch.second, .payload = failure.substr(0, links_.room())});
}

}  // namespace molt::host::cluster
