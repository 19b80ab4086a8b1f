#include "cluster/table.hpp"

#include <molt/cluster_abi.h>

#include "core/core.hpp"

namespace molt::host::cluster {
namespace {

using detail::view;

Table& table_of(molt_context* context) {
  return static_cast<Table&>(*Context::from(context).core().find_extension(MOLT_CLUSTER_NAME));
}

/// Begins a wait, and has `work(caller, deadline)` end it. That deadline is no later than the wait's own.
template <class Work>
std::uint64_t begin_work(molt_context* context, Nanos timeout, std::uint64_t tag, Work work) {
  Context& service = Context::from(context);
  const Nanos deadline = later(steady_now(), timeout < 0 ? service.core().options().call_timeout : timeout);
  const Caller caller = service.begin_wait(timeout, tag);
  if (caller.call != 0) work(caller, deadline);
  return caller.call;
}

std::uint64_t claim_name(molt_context* context, molt_bytes name, std::int64_t timeout, std::uint64_t tag) {
  return begin_work(context, timeout, tag, [&](const Caller& caller, Nanos deadline) {
    Context& service = Context::from(context);
    if (!Names::is_valid(view(name))) {
      const std::string cause = fmt::format("'{:.200}' is not a name: use {}", view(name), Names::rule);
      return service.core().fail(caller, detail::make_error(MOLT_BAD_MESSAGE, cause), {});
    }
    service.use_extensions();
    table_of(context).claims.claim(std::string(view(name)), caller, deadline);
  });
}

std::uint32_t holds_name(molt_context* context, molt_bytes name) {
  return table_of(context).claims.holds(view(name), Context::from(context).id()) ? 1 : 0;
}

molt_status join_group(molt_context* context, molt_bytes name) {
  Context& service = Context::from(context);
  if (!Names::is_valid(view(name))) return MOLT_BAD_MESSAGE;
  if (service.inert() || holds_name(context, name) != 0) return MOLT_REFUSED;
  service.use_extensions();
  return table_of(context).router.offer(view(name), service.id(), 0) ? MOLT_OK : MOLT_REFUSED;
}

void leave_name(molt_context* context, molt_bytes name) {
  const Context& service = Context::from(context);
  if (service.inert()) return;
  table_of(context).claims.release(view(name), service.id());
  table_of(context).router.withdraw(view(name), service.id());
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
          out->write(out->target, detail::to_abi(detail::encode(table_of(context).router.all_named(view(name)))));
        },
    .get =
        [](molt_context* context, molt_bytes key, std::int64_t timeout, std::uint64_t tag) {
          return begin_work(context, timeout, tag, [&](const Caller& caller, Nanos deadline) {
            table_of(context).values.get(view(key), caller, deadline);
          });
        },
    .set =
        [](molt_context* context, molt_bytes key, molt_bytes value, std::int64_t timeout, std::uint64_t tag) {
          return begin_work(context, timeout, tag, [&](const Caller& caller, Nanos deadline) {
            table_of(context).values.set(view(key), view(value), caller, deadline);
          });
        },
};

}  // namespace

std::string_view Table::name() const { return MOLT_CLUSTER_NAME; }

const void* Table::table(std::uint32_t revision) const {
  return revision <= MOLT_CLUSTER_REVISION ? &cluster_functions : nullptr;
}

void Table::service_ended(ServiceId service) {
  claims.release_all(service);
  router.withdraw_all(service);
}

}  // namespace molt::host::cluster
