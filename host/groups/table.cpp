#include "groups/table.hpp"

#include <molt/cluster_abi.h>

namespace molt::host {
namespace {

using detail::view;

ClusterTable& table_of(molt_context* context) {
  return static_cast<ClusterTable&>(*Service::from(context).extension(MOLT_CLUSTER_NAME));
}

/// Begins a wait, and has `work(table, caller, deadline)` end it. That deadline is no later than the wait's own.
template <class Work>
std::uint64_t begin_work(molt_context* context, Nanos timeout, std::uint64_t tag, Work work) {
  Service& service = Service::from(context);
  ClusterTable& table = table_of(context);
  const Nanos deadline = later(read_clock(CLOCK_MONOTONIC), table.router.options().timeout(timeout));
  const Caller caller = service.begin_wait(timeout, tag);
  if (caller.call != 0)
    service.emit([&table, caller, deadline, work = std::move(work)] { work(table, caller, deadline); });
  return caller.call;
}

std::uint64_t claim_name(molt_context* context, molt_bytes wanted, std::int64_t timeout, std::uint64_t tag) {
  Service::from(context).use_extensions();
  return begin_work(context, timeout, tag,
                    [name = std::string(view(wanted))](ClusterTable& table, const Caller& caller, Nanos deadline) {
                      if (Names::is_valid(name)) return table.claim(name, caller, deadline);
                      const std::string cause = fmt::format("'{:.200}' is not a name: use {}", name, Names::rule);
                      table.router.fail(caller, detail::make_error(MOLT_BAD_MESSAGE, cause), {});
                    });
}

std::uint32_t holds_name(molt_context* context, molt_bytes name) {
  return table_of(context).holds(view(name), Service::from(context).id()) ? 1 : 0;
}

molt_status join_group(molt_context* context, molt_bytes name) {
  Service& service = Service::from(context);
  if (!Names::is_valid(view(name))) return MOLT_BAD_MESSAGE;
  if (service.inert() || holds_name(context, name) != 0) return MOLT_REFUSED;
  service.use_extensions();
  ClusterTable& table = table_of(context);
  if (service.held_effects() == nullptr) return table.join(view(name), service.id()) ? MOLT_OK : MOLT_REFUSED;
  service.emit([&table, group = std::string(view(name)), id = service.id()] { table.join(group, id); });
  return MOLT_OK;
}

void leave_name(molt_context* context, molt_bytes name) {
  Service& service = Service::from(context);
  if (service.inert()) return;
  service.emit(
      [&table = table_of(context), left = std::string(view(name)), id = service.id()] { table.leave(left, id); });
}

/// Fails the caller if it is too long.
bool check_key(ClusterTable& table, std::string_view key, const Caller& caller) {
  constexpr std::size_t longest_key = 4096;
  if (key.size() <= longest_key) return true;
  table.router.fail(caller, detail::make_error(MOLT_TOO_LARGE, "a key is longer than 4096 bytes"), {});
  return false;
}

std::uint64_t get_value(molt_context* context, molt_bytes key, std::int64_t timeout, std::uint64_t tag) {
  return begin_work(context, timeout, tag,
                    [key = std::string(view(key))](ClusterTable& table, const Caller& caller, Nanos deadline) {
                      if (check_key(table, key, caller)) table.get(key, caller, deadline);
                    });
}

std::uint64_t set_value(molt_context* context, molt_bytes key, molt_bytes value, std::int64_t timeout,
                        std::uint64_t tag) {
  return begin_work(context, timeout, tag,
                    [key = std::string(view(key)), value = std::string(view(value))](
                        ClusterTable& table, const Caller& caller, Nanos deadline) {
                      if (check_key(table, key, caller)) table.set(key, value, caller, deadline);
                    });
}

constexpr molt_cluster cluster_functions{
    .revision = MOLT_CLUSTER_REVISION,
    .size = sizeof(molt_cluster),
    .claim = claim_name,
    .holds = holds_name,
    .join = join_group,
    .leave = leave_name,
    .members =
        [](molt_context* context, molt_bytes name, const molt_sink* out) {
          out->write(out->target, detail::to_abi(detail::encode(table_of(context).members(view(name)))));
        },
    .get = get_value,
    .set = set_value,
};

}  // namespace

std::string_view ClusterTable::name() const { return MOLT_CLUSTER_NAME; }

const void* ClusterTable::table(std::uint32_t revision) const {
  return revision <= MOLT_CLUSTER_REVISION ? &cluster_functions : nullptr;
}

}  // namespace molt::host
