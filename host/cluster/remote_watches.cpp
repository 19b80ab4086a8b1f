#include "cluster/remote_watches.hpp"

namespace molt::host::cluster {
namespace {

/// Bounds what other nodes can have this one remember.
constexpr std::size_t most_served = std::size_t{1} << 22U;

std::string target_text(const molt_target& target) {
  return target.name.size != 0 ? std::string(detail::view(target.name)) : Address(target.address).text();
}

}  // namespace

void RemoteWatches::watch(ServiceId watcher, const molt_target& target) {
  const Links::Guard guard(links_);
  std::string text = target_text(target);
  if (watches_by_target_.contains({watcher, text})) return;
  Destination found;
  molt_status status = names_.locate(target, found);
  const Key key{found.address.node, ++last_token_};
  watches_by_target_[{watcher, text}] = key;
  watches_[key] = {watcher, std::move(text), found.address.id != 0 ? found.address : molt_address{}};

  const Frame frame{.kind = FrameKind::watch, .to = found.address.id, .call = key.second, .name = found.name};
  if (key.first == router_.node_id()) return serve_watch(key.first, frame);
  if (status == MOLT_OK) status = links_.queue(key.first, frame);
  if (status != MOLT_OK) end_watch(key, {}, molt_status_code(status));
}

void RemoteWatches::unwatch(ServiceId watcher, const molt_target& target) {
  const Links::Guard guard(links_);
  if (const auto entry = watches_by_target_.extract({watcher, target_text(target)})) cancel_watch(entry.mapped());
}

void RemoteWatches::watcher_ended(ServiceId watcher) {
  const Links::Guard guard(links_);
  auto entry = watches_by_target_.lower_bound({watcher, {}});
  for (; entry != watches_by_target_.end() && entry->first.first == watcher; entry = watches_by_target_.erase(entry))
    cancel_watch(entry->second);
}

void RemoteWatches::cancel_watch(Key watch) {
  watches_.erase(watch);
  if (watch.first == router_.node_id()) return drop_served(watch);
  links_.queue(watch.first, {.kind = FrameKind::unwatch, .call = watch.second});
}

void RemoteWatches::end_watch(Key watch, molt_address service, std::string_view failure) {
  const auto entry = watches_.extract(watch);
  if (!entry) return;
  const Watch& ended = entry.mapped();
  watches_by_target_.erase({ended.watcher, ended.target});
  router_.notify_exit(ended.watcher, {Address(service.node != 0 ? service : ended.service),
                                      ended.target.starts_with(':') ? "" : ended.target, std::string(failure)});
}

void RemoteWatches::receive(NodeId node, const Frame& frame) {
  if (frame.kind == FrameKind::watch) return serve_watch(node, frame);
  if (frame.kind == FrameKind::unwatch) return drop_served({node, frame.call});
  end_watch({node, frame.call}, frame.from, frame.payload);
}

void RemoteWatches::lost(NodeId node) {
  for (auto own = watches_.lower_bound({node, 0}); own != watches_.end() && own->first.first == node;)
    end_watch((own++)->first, {}, molt_status_code(MOLT_UNREACHABLE));
  for (auto far = served_.lower_bound({node, 0}); far != served_.end() && far->first.first == node;)
    drop_served((far++)->first);
}

void RemoteWatches::serve_watch(NodeId node, const Frame& frame) {
  const Key watch{node, frame.call};
  if (served_.size() >= most_served) return report_exit(watch, {}, molt_status_code(MOLT_REFUSED));
  const ServiceId id = receiver_of(frame, router_);
  if (!served_by_service_.contains(id)) {
    // Before any later frame is delivered, since that may be what ends the service.
    Job ask = [this, id](Service* service) {
      if (service != nullptr) {
        service->when_ended([this, id](const Ending& ending) { ended(id, ending.failure); });
      } else {
        ended(id, molt_status_code(MOLT_NO_SERVICE));
      }
    };
    if (!router_.queue_job(id, ask)) return report_exit(watch, {}, molt_status_code(MOLT_NO_SERVICE));
  }
  std::set<Key>& watchers = served_by_service_[id];
  if (served_.emplace(watch, id).second) watchers.insert(watch);
}

void RemoteWatches::drop_served(Key watch) {
  if (const auto entry = served_.extract(watch)) served_by_service_[entry.mapped()].erase(watch);
}

void RemoteWatches::ended(ServiceId service, std::string_view failure) {
  const Links::Guard guard(links_);
  const auto entry = served_by_service_.extract(service);
  for (const Key& watch : entry.mapped()) {
    served_.erase(watch);
    report_exit(watch, router_.address_of(service), failure);
  }
}

void RemoteWatches::report_exit(Key watch, molt_address service, std::string_view failure) {
  if (watch.first == router_.node_id()) return end_watch(watch, service, failure);
  links_.queue(
      watch.first,
      {.kind = FrameKind::exited, .from = service, .call = watch.second, .payload = failure.substr(0, links_.room())});
}

}  // namespace molt::host::cluster
