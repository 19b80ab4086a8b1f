#include "entity/deliveries.hpp"

namespace molt::host::entity {
namespace {

/// With the weight of a small post, this is about 80,000 of them.
constexpr std::size_t most_delivering_bytes = std::size_t{64} << 20U;
/// A handler that ends its own instance each time must not do so for ever.
constexpr int most_losses = 10;

}  // namespace

bool Deliveries::has_room() const noexcept { return bytes_ < most_delivering_bytes; }

void Deliveries::add(Post post, const Shard& shard) {
  bytes_ += post.weight();
  const std::uint64_t number = post.id.number;
  Delivery& delivery = by_number_[number] = {std::move(post), &shard, ++last_place_};
  directory_.parts.queue.set_delivering(number, true);
  Entry& entry = *receivers_.try_emplace(delivery.post.id.to).first;
  entry.second.unsent[delivery.place] = &delivery;
  make_ready(entry);
}

void Deliveries::make_ready(Entry& entry) {
  if (!std::exchange(entry.second.is_ready, true)) ready_.push_back(&entry);
}

const Post* Deliveries::find(std::uint64_t number) const {
  const auto found = by_number_.find(number);
  return found != by_number_.end() ? &found->second.post : nullptr;
}

bool Deliveries::withdraw(const Delivery& delivery) {
  const auto found = receivers_.find(delivery.post.id.to);
  if (found == receivers_.end()) return false;
  Receiver& receiver = found->second;
  make_ready(*found);
  if (receiver.sent.erase(delivery.place) == 0) return receiver.unsent.erase(delivery.place) != 0;
  receiver.sent_bytes -= delivery.post.weight();
  return true;
}

void Deliveries::remove(std::uint64_t number) {
  const auto found = by_number_.find(number);
  if (found == by_number_.end()) return;
  withdraw(found->second);
  bytes_ -= found->second.post.weight();
  by_number_.erase(found);
  directory_.parts.queue.set_delivering(number, false);
}

void Deliveries::drop_others() {
  std::vector<std::uint64_t> numbers;
  for (const auto& [number, delivery] : by_number_) {
    if (!delivery.shard->is_owned) numbers.push_back(number);
  }
  for (const std::uint64_t number : numbers) remove(number);
}

void Deliveries::fail(const Delivery& delivery, std::string cause) {
  withdraw(delivery);
  failures.push_back({delivery.post.id.number, std::move(cause)});
}

void Deliveries::repeat(std::uint64_t number, const std::string& cause) {
  const auto found = by_number_.find(number);
  if (found == by_number_.end()) return;
  Delivery& delivery = found->second;
  if (++delivery.losses == most_losses) return fail(delivery, fmt::format("{} ({} times)", cause, most_losses));
  if (withdraw(delivery)) receivers_[delivery.post.id.to].unsent[delivery.place] = &delivery;
}

void Deliveries::instance_ended(const StoreQueue::Ending& ending) {
  const auto found = receivers_.find(ending.instance->full_name);
  if (found == receivers_.end() || found->second.instance != ending.instance) return;
  Receiver& receiver = found->second;
  const std::string_view code = ending.failure ? ending.failure->code() : "";
  const bool may_pass = code == molt_status_code(MOLT_SERVICE_EXITED) || code == molt_status_code(MOLT_TIMEOUT) ||
                        code == molt_status_code(MOLT_CRASHED);
  if (ending.failure && !may_pass) {
    while (!receiver.sent.empty()) fail(*receiver.sent.begin()->second, ending.failure->what());
  } else if (!receiver.sent.empty()) {
    repeat(receiver.sent.begin()->second->post.id.number,
           ending.failure ? ending.failure->what() : "service_exited: its receiver ended before it had answered");
  }
  receiver.unsent.merge(receiver.sent);
  receiver.sent_bytes = 0;
  make_ready(*found);
}

void Deliveries::send() {
  for (Entry* entry : std::exchange(ready_, {})) {
    auto& [name, receiver] = *entry;
    if (!send_to(name, receiver)) {
      ready_.push_back(entry);
    } else if (receiver.sent.empty() && receiver.unsent.empty()) {
      receivers_.erase(receivers_.find(name));
    } else {
      receiver.is_ready = false;
    }
  }
}

bool Deliveries::send_to(const std::string& name, Receiver& receiver) {
  Router& router = directory_.parts.router;
  for (ServiceId gone = 0; !receiver.unsent.empty() && receiver.sent_bytes < directory_.limits.unanswered_posts;) {
    const Delivery& delivery = *receiver.unsent.begin()->second;
    if (delivery.shard->access != Shard::Access::open) return false;
    if (receiver.sent.empty()) {
      Directory::Found found = directory_.reach_entity(name, gone, Directory::Asker::ahead);
      if (found.status == MOLT_REFUSED) return false;
      if (!found.entity) {
        fail(delivery, detail::make_error(found.status, directory_.explain(found.status, name)).what());
        continue;
      }
      receiver.instance = std::move(found.entity);
      receiver.instance->expect_posts();
    }
    const Caller caller{router.address_of(0), delivery.post.id.number | Durability::own_call};
    const ServiceId instance = receiver.instance->id();
    if (router.post(instance, caller.request(delivery.post.type), delivery.post.payload, Mailbox::Limits::ignore)
            .status == MOLT_OK) {
      receiver.sent_bytes += delivery.post.weight();
      receiver.sent.insert(receiver.unsent.extract(receiver.unsent.begin()));
    } else if (!receiver.sent.empty()) {
      return true;
    } else if (std::exchange(gone, instance) != 0) {
      return false;
    }
  }
  return true;
}

}  // namespace molt::host::entity
