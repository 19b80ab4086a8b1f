#include "entity/table.hpp"

#include <molt/entity_abi.h>

#include "entity/entity.hpp"

namespace molt::host::entity {
namespace {

void write_to(const molt_sink* out, std::string_view bytes) { out->write(out->target, detail::to_abi(bytes)); }

molt_status status_of(const Error& error) {
  for (const molt_status status : {MOLT_NO_SERVICE, MOLT_MAILBOX_FULL, MOLT_TOO_LARGE}) {
    if (error.code() == molt_status_code(status)) return status;
  }
  return MOLT_REFUSED;
}

/// `change(entity)` adds to the open commit.
template <class Change>
molt_status change_posts(molt_context* context, const molt_sink* out, Change change) {
  Service& service = Service::from(context);
  Entity* const entity = Entity::of(service);
  HeldEffects* const held = service.held_effects();
  const auto refuse = [](const char* cause) { return Result<>(detail::make_error(MOLT_REFUSED, cause)); };
  const Result<> changed = [&] {
    if (entity == nullptr) return refuse("only an entity can post");
    if (!service.generation()->posts) return refuse("the module's schema does not say that it posts");
    if (service.inert() || held == nullptr) return refuse("an entity cannot post while it is saved, restored or ended");
    return change(*entity);
  }();
  if (changed) return MOLT_OK;
  if (entity != nullptr && held != nullptr) held->note_refusal(changed.error());
  write_to(out, changed.error().text());
  return status_of(changed.error());
}

constexpr molt_entity entity_functions{
    .revision = MOLT_ENTITY_REVISION,
    .size = sizeof(molt_entity),
    .key =
        [](molt_context* context, const molt_sink* out) {
          if (const Entity* entity = Entity::of(Service::from(context))) write_to(out, entity->key());
        },
    .post =
        [](molt_context* context, molt_bytes to, std::uint64_t type, molt_bytes payload, Nanos due,
           const molt_sink* out) {
          return change_posts(context, out, [&](Entity& entity) -> Result<> {
            if (type == 0) return detail::make_error(MOLT_REFUSED, detail::view(payload));
            const Result<std::uint64_t> number = entity.post(detail::view(to), type, detail::view(payload), due);
            if (!number) return number.error();
            write_to(out, detail::encode(*number));
            return {};
          });
        },
    .cancel =
        [](molt_context* context, molt_bytes to, Nanos due, std::uint64_t number, const molt_sink* out) {
          return change_posts(context, out, [&](Entity& entity) {
            return entity.cancel({due, number, std::string(detail::view(to))});
          });
        },
};

}  // namespace

std::string_view Table::name() const { return MOLT_ENTITY_NAME; }

const void* Table::table(std::uint32_t revision) const {
  return revision <= MOLT_ENTITY_REVISION ? &entity_functions : nullptr;
}

}  // namespace molt::host::entity
