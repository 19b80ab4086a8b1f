// A published blob has one count for its place in the table, and one for each reader. Readers take theirs under the
// table's lock, where the table's own count keeps the blob alive; whoever drops the last one frees it, outside the
// lock.
#include <molt/blobs_abi.h>

#include <shared_mutex>

#include "blobs/feature.hpp"
#include "core/extension.hpp"
#include "core/router.hpp"

namespace molt::host {

/// Of the blobs in memory, replaced ones that are still being read included.
struct BlobTotals {
  std::atomic<std::size_t> count{0};
  std::atomic<std::size_t> bytes{0};
};

}  // namespace molt::host

struct molt_blob {
  const std::string bytes;
  molt::host::BlobTotals& totals;
  mutable std::atomic<std::size_t> holders{1};
  mutable std::atomic<bool> current{true};
};

namespace molt::host {
namespace {

void release_blob(const molt_blob* blob) {
  // Acquire and release: the others' reads come before the last one's delete.
  if (blob->holders.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  --blob->totals.count;
  blob->totals.bytes -= blob->bytes.size();
  delete blob;
}

class Blobs final : public Feature, public Extension {
 public:
  Blobs(Extensions& extensions, const Router& router) : router_(router) { extensions.add(*this); }

  [[nodiscard]] std::string_view name() const override { return MOLT_BLOBS_NAME; }

  [[nodiscard]] const void* table(std::uint32_t revision) const override {
    static constexpr molt_blobs functions{
        .revision = MOLT_BLOBS_REVISION,
        .size = sizeof(molt_blobs),
        .publish =
            [](molt_context* context, molt_bytes key, molt_bytes bytes) {
              return of(context).publish(Service::from(context), detail::view(key), detail::view(bytes));
            },
        .acquire =
            [](molt_context* context, const molt_target* publisher, molt_bytes key) {
              return of(context).acquire(Service::from(context), *publisher, detail::view(key));
            },
        .release = release_blob,
        .bytes = [](const molt_blob* blob) { return detail::to_abi(blob->bytes); },
        .is_current = [](const molt_blob* blob) { return blob->current ? 1U : 0U; },
    };
    return revision <= MOLT_BLOBS_REVISION ? &functions : nullptr;
  }

  void service_ended(ServiceId service) override {
    decltype(published_)::node_type withdrawn;
    const std::lock_guard guard(mutex_);
    withdrawn = published_.extract(service);
  }

  std::vector<Measure> measures() override {
    return {{"molt_blobs", "Shared blobs in memory", static_cast<double>(totals_.count)},
            {"molt_blob_bytes", "Bytes of shared blobs in memory", static_cast<double>(totals_.bytes)}};
  }

 private:
  static constexpr std::size_t largest_blob = std::size_t{1} << 30U;
  static constexpr std::size_t longest_key = 256;
  static constexpr std::size_t most_keys = 1024;

  struct Withdraw {
    void operator()(const molt_blob* blob) const {
      blob->current = false;
      release_blob(blob);
    }
  };
  using Entry = std::unique_ptr<const molt_blob, Withdraw>;

  static Blobs& of(molt_context* context) {
    return static_cast<Blobs&>(*Service::from(context).extension(MOLT_BLOBS_NAME));
  }

  molt_status publish(Service& service, std::string_view key, std::string_view bytes) {
    if (service.inert()) return MOLT_REFUSED;
    if (bytes.size() > largest_blob || key.size() > longest_key) return MOLT_TOO_LARGE;
    service.use_extensions();
    Entry blob = make_blob(bytes);
    if (!exchange(service.id(), key, blob)) return MOLT_TOO_LARGE;
    if (service.held_effects() == nullptr) return MOLT_OK;
    // Readers may have seen it replaced already, so the undo publishes the old bytes anew.
    service.on_rollback(
        [this, id = service.id(), owned = std::string(key), old = blob ? std::optional(blob->bytes) : std::nullopt] {
          Entry restored = old ? make_blob(*old) : nullptr;
          exchange(id, owned, restored);
        });
    return MOLT_OK;
  }

  Entry make_blob(std::string_view bytes) {
    ++totals_.count;
    totals_.bytes += bytes.size();
    return Entry(new molt_blob{std::string(bytes), totals_});
  }

  /// Swaps `blob` with what is under the key. Null stands for nothing. False if the service has too many keys.
  bool exchange(ServiceId service, std::string_view key, Entry& blob) {
    const std::lock_guard guard(mutex_);
    StringMap<Entry>& own = published_[service];
    if (own.size() == most_keys && !own.contains(key)) return false;
    const auto entry = own.try_emplace(std::string(key)).first;
    entry->second.swap(blob);
    if (!entry->second) own.erase(entry);
    return true;
  }

  const molt_blob* acquire(Service& service, const molt_target& publisher, std::string_view key) {
    if (service.inert()) return nullptr;
    const ServiceId id = router_.resolve(publisher);
    const std::shared_lock guard(mutex_);
    const auto own = published_.find(id);
    if (own == published_.end()) return nullptr;
    const auto found = own->second.find(key);
    if (found == own->second.end()) return nullptr;
    found->second->holders.fetch_add(1, std::memory_order_relaxed);
    return found->second.get();
  }

  const Router& router_;
  BlobTotals totals_;
  std::shared_mutex mutex_;
  std::unordered_map<ServiceId, StringMap<Entry>> published_;
};

}  // namespace

std::unique_ptr<Feature> make_blobs(Extensions& extensions, const Router& router) {
  return std::make_unique<Blobs>(extensions, router);
}

}  // namespace molt::host
