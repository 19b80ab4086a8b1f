#include "isolation/child_host.hpp"

#include <map>
#include <mutex>

#include "isolation/child_crash.hpp"

namespace molt::host::child {
namespace {

using wire::Call;

Nanos wait_for_ever() { return never; }

Hosted& hosted(molt_context* context) { return *static_cast<Hosted*>(context); }

template <class... Arguments>
Uplink& begin_call(Call call, const Arguments&... arguments) {
  if (Uplink::own == nullptr) die_of("it called the node from a thread of its own");
  wire::put_all(Uplink::own->out, call, arguments...);
  return *Uplink::own;
}

template <class Returned, class... Arguments>
Returned ask(Call call, const Arguments&... arguments) {
  return begin_call(call, arguments...).ask().template get<Returned>();
}

/// For a call that returns nothing.
template <class... Arguments>
void tell(Call call, const Arguments&... arguments) {
  if (Uplink& uplink = begin_call(call, arguments...); uplink.out.size() > Lane::largest_chunk) uplink.ask();
}

template <class Argument>
void fill_if_sink([[maybe_unused]] wire::Reader& answer, [[maybe_unused]] Argument argument) {
  if constexpr (std::same_as<Argument, const molt_sink*>) argument->write(argument->target, answer.get<molt_bytes>());
}

template <std::size_t Index, class Returned, class... Arguments>
Returned pass_on(molt_context* /*context*/, Arguments... arguments) {
  constexpr auto call = static_cast<Call>(static_cast<std::size_t>(Call::listed) + Index);
  if constexpr (std::is_void_v<Returned> && !(std::same_as<Arguments, const molt_sink*> || ...)) {
    tell(call, arguments...);
  } else {
    wire::Reader answer = begin_call(call, arguments...).ask();
    (fill_if_sink(answer, arguments), ...);
    if constexpr (!std::is_void_v<Returned>) return answer.get<Returned>();
  }
}

molt_bytes setting(molt_context* /*context*/, molt_bytes key) {
  static std::mutex mutex;
  static auto& known = *new std::map<std::string, std::string, std::less<>>;
  const std::lock_guard guard(mutex);
  auto found = known.find(detail::view(key));
  if (found == known.end()) {
    const auto value = ask<molt_bytes>(Call::setting, key);
    if (value.size == 0) return {};
    found = known.emplace(detail::view(key), detail::view(value)).first;
  }
  return detail::to_abi(found->second);
}

// Blobs

/// This process's copy of a blob.
struct BlobCopy {
  explicit BlobCopy(molt_bytes given) : bytes(detail::view(given)) {}

  const std::string bytes;
  /// Its readers, and one more while it is current, since they acquire it again and again.
  std::atomic<std::size_t> holders{1};
  std::atomic<bool> is_current{true};
};

/// Those that are current, by handle. The mutex is held across an acquire, so no recall gets in before its copy.
struct BlobCopies {
  std::mutex mutex;
  std::map<std::uint64_t, BlobCopy*> current;
};

BlobCopies& blob_copies() {
  static BlobCopies& copies = *new BlobCopies;
  return copies;
}

BlobCopy& copy_of(const molt_blob* blob) { return *reinterpret_cast<BlobCopy*>(const_cast<molt_blob*>(blob)); }

void release_copy(BlobCopy& copy) {
  if (--copy.holders == 0) delete &copy;
}

/// A thread of the module's own cannot ask, and has the news of the latest request.
std::uint32_t is_current(const molt_blob* blob) {
  if (copy_of(blob).is_current && Uplink::own != nullptr) forget_blobs(ask<molt_bytes>(Call::recall_blobs));
  return copy_of(blob).is_current ? 1 : 0;
}

const molt_blob* acquire_blob(molt_context* /*context*/, const molt_target* publisher, molt_bytes key) {
  const std::lock_guard guard(blob_copies().mutex);
  wire::Reader answer = begin_call(Call::acquire_blob, publisher, key).ask();
  const auto handle = answer.get<std::uint64_t>();
  if (handle == 0) return nullptr;
  BlobCopy*& copy = blob_copies().current[handle];
  if (copy == nullptr) copy = new BlobCopy(answer.get<molt_bytes>());
  ++copy->holders;
  return reinterpret_cast<const molt_blob*>(copy);
}

// The tables

struct Tables : molt_host, molt_net, molt_blobs, molt_cluster, molt_entity {
  template <std::size_t First, auto... Function>
  void forward_all(wire::Functions<Function...> /*list*/) {
    [this]<std::size_t... I>(std::index_sequence<I...>) {
      ((this->*Function = pass_on<First + I>), ...);
    }(std::make_index_sequence<sizeof...(Function)>());
  }
};

const Tables& tables();

const void* extension(molt_context* context, molt_bytes wanted, std::uint32_t revision) {
  const wire::Extensions has = hosted(context).extensions;
  const std::string_view name = detail::view(wanted);
  if (has.net && name == MOLT_NET_NAME && revision <= MOLT_NET_REVISION) return static_cast<const molt_net*>(&tables());
  if (has.blobs && name == MOLT_BLOBS_NAME && revision <= MOLT_BLOBS_REVISION)
    return static_cast<const molt_blobs*>(&tables());
  if (has.cluster && name == MOLT_CLUSTER_NAME && revision <= MOLT_CLUSTER_REVISION)
    return static_cast<const molt_cluster*>(&tables());
  if (has.entity && name == MOLT_ENTITY_NAME && revision <= MOLT_ENTITY_REVISION)
    return static_cast<const molt_entity*>(&tables());
  return nullptr;
}

Tables make_tables() {
  using Id = std::uint64_t;
  Tables all{
      molt_host{
          .abi_version = MOLT_ABI_VERSION,
          .size = sizeof(molt_host),
          .allocate = Pool::allocate,
          .deallocate = Pool::deallocate,
          .extension = extension,
          .self = [](molt_context* context) { return hosted(context).address; },
          .now = [](molt_context*, std::uint32_t clock) { return ask<Nanos>(Call::now, clock); },
          .setting = setting,
          .log_level = [](molt_context*) { return Uplink::own != nullptr ? Uplink::own->log_level : 0; },
          // At once, since the line before a crash is the one that matters.
          .log = [](molt_context*, std::uint32_t level, molt_bytes text) { begin_call(Call::log, level, text).ask(); },
          .offload =
              [](molt_context*, void (*job)(void*), void* argument, Id tag) {
                synchronize();
                return ask<Id>(Call::offload, std::bit_cast<Id>(job), std::bit_cast<Id>(argument), tag);
              },
          .cancel_wait = [](molt_context*, Id wait) { tell(Call::cancel_wait, wait); },
      },
      molt_net{
          .revision = MOLT_NET_REVISION,
          .size = sizeof(molt_net),
          .write =
              [](molt_context*, const Id* ids, std::size_t count, molt_bytes data, std::uint32_t flags,
                 molt_bytes peer) {
                const molt_bytes connections{reinterpret_cast<const char*>(ids), count * sizeof(Id)};
                return ask<std::size_t>(Call::write, connections, data, flags, peer);
              },
      },
      molt_blobs{
          .revision = MOLT_BLOBS_REVISION,
          .size = sizeof(molt_blobs),
          .acquire = acquire_blob,
          .release = [](const molt_blob* blob) { release_copy(copy_of(blob)); },
          .bytes = [](const molt_blob* blob) { return detail::to_abi(copy_of(blob).bytes); },
          .is_current = is_current,
      },
      molt_cluster{.revision = MOLT_CLUSTER_REVISION, .size = sizeof(molt_cluster)},
      molt_entity{.revision = MOLT_ENTITY_REVISION, .size = sizeof(molt_entity)},
  };
  all.forward_all<0>(wire::Forwarded());
  all.forward_all<wire::Forwarded::size>(wire::Waits());
  return all;
}

const Tables& tables() {
  static const Tables all = make_tables();
  return all;
}

}  // namespace

void Uplink::send() try {
  lane_.send(out, wait_for_ever);
  out.clear();
  wire::trim(out);
  wire::trim(answer_);
} catch (const Garbage&) {
  die_of_garbage();
}

void Uplink::receive(std::string& frame) try { lane_.receive(frame, wait_for_ever); } catch (const Garbage&) {
  die_of_garbage();
}

const molt_host& host_table() { return tables(); }

void forget_blobs(molt_bytes handles) {
  for (wire::Reader in(detail::view(handles)); !in.empty();) {
    const std::lock_guard guard(blob_copies().mutex);
    BlobCopy& copy = *blob_copies().current.extract(in.get<std::uint64_t>()).mapped();
    copy.is_current = false;
    release_copy(copy);
  }
}

}  // namespace molt::host::child
