#include "cluster/table.hpp"

#include <molt/cluster_abi.h>

namespace molt::host::cluster {
namespace {

using detail::view;

Table& table_of(molt_context* context) {
  return static_cast<Table&>(*Service::from(context).extension(MOLT_CLUSTER_NAME));
}

/// Begins a wait, and has `work(table, caller, deadline)` end it. That deadline is no later than the wait's own.
template <class Work>
std::uint64_t begin_work(molt_context* context, Nanos timeout, std::uint64_t tag, Work work) {
  Service& service = Service::from(context);
  Table& table = table_of(context);
  const Nanos deadline = later(steady_now(), table.router.options().timeout(timeout));
  const Caller caller = service.begin_wait(timeout, tag);
  if (caller.call != 0)
    service.emit([&table, caller, deadline, work = std::move(work)] { work(table, caller, deadline); });
  return caller.call;
}

std::uint64_t claim_name(molt_context* context, molt_bytes wanted, std::int64_t timeout, std::uint64_t tag) {
  Service::from(context).use_extensions();
  return begin_work(context, timeout, tag,
                    [name = std::string(view(wanted))](Table& table, const Caller& caller, Nanos deadline) {
                      if (Names::is_valid(name)) return table.claims.claim(name, caller, deadline);
                      const std::string cause = fmt::format("'{:.200}' is not a name: use {}", name, Names::rule);
                      table.router.fail(caller, detail::make_error(MOLT_BAD_MESSAGE, cause), {});
                    });
}

std::uint32_t holds_name(molt_context* context, molt_bytes name) {
  return table_of(context).claims.holds(view(name), Service::from(context).id()) ? 1 : 0;
}

molt_status join_group(molt_context* context, molt_bytes name) {
  Service& service = Service::from(context);
  if (!Names::is_valid(view(name))) return MOLT_BAD_MESSAGE;
  if (service.inert() || holds_name(context, name) != 0) return MOLT_REFUSED;
  service.use_extensions();
  GlobalNames& names = table_of(context).names;
  if (service.held_effects() == nullptr) return names.offer(view(name), service.id(), 0) ? MOLT_OK : MOLT_REFUSED;
  service.emit([&names, group = std::string(view(name)), id = service.id()] { names.offer(group, id, 0); });
  return MOLT_OK;
}

void leave_name(molt_context* context, molt_bytes name) {
  Service& service = Service::from(context);
  if (service.inert()) return;
  service.emit([&table = table_of(context), left = std::string(view(name)), id = service.id()] {
    table.claims.release(left, id);
    table.names.withdraw(left, id);
  });
}

std::uint64_t get_value(molt_context* context, molt_bytes key, std::int64_t timeout, std::uint64_t tag) {
  return begin_work(context, timeout, tag,
                    [key = std::string(view(key))](Table& table, const Caller& caller, Nanos deadline) {
                      table.values.get(key, caller, deadline);
                    });
}

std::uint64_t set_value(molt_context* context, molt_bytes key, molt_bytes value, std::int64_t timeout,
                        std::uint64_t tag) {
  return begin_work(
      context, timeout, tag,
      [key = std::string(view(key)), value = std::string(view(value))](
          Table& table, const Caller& caller, Nanos deadline) { table.values.set(key, value, caller, deadline); });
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
          out->write(out->target, detail::to_abi(detail::encode(table_of(context).names.all_named(view(name)))));
        },
    .get = get_value,
    .set = set_value,
};

}  // namespace

std::string_view Table::name() const { return MOLT_CLUSTER_NAME; }

const void* Table::table(std::uint32_t revision) const {
  return revision <= MOLT_CLUSTER_REVISION ? &cluster_functions : nullptr;
}

void Table::service_ended(ServiceId service) {
  claims.release_all(service);
  names.withdraw_all(service);
}

}  // namespace molt::host::cluster
