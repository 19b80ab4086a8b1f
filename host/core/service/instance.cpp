#include "core/service/instance.hpp"

namespace molt::host {

Result<> Instance::init(const Binding& binding) {
  object_ = create();
  if (object_ == nullptr)
    return detail::make_error(MOLT_BAD_MESSAGE, "its constructor failed; a constructor cannot use the node");
  std::string cause;
  const molt_sink sink = detail::sink_to(cause);
  if (code().init(object_, binding.host, binding.context, detail::to_abi(binding.config), &sink) != MOLT_OK)
    return detail::make_error(MOLT_BAD_MESSAGE, cause);
  ready_.store(true, std::memory_order_release);
  return {};
}

Result<> Instance::restore(const Binding& binding, const Image& image) {
  object_ = create();
  if (object_ == nullptr) return detail::make_error(MOLT_REFUSED, "the new constructor failed");
  std::string cause;
  const molt_sink sink = detail::sink_to(cause);
  if (code().restore(object_, binding.host, binding.context, detail::to_abi(binding.config), image.version,
                     detail::to_abi(image.state), &sink) != MOLT_OK)
    return detail::make_error(MOLT_REFUSED, "restoring its state failed: " + cause);
  ready_.store(true, std::memory_order_release);
  return {};
}

std::optional<Loss> Instance::release() noexcept {
  ready_.store(false, std::memory_order_relaxed);
  void* const object = std::exchange(object_, nullptr);
  if (object == nullptr) return std::nullopt;
  if (is_isolated_) return generation_->isolation->release(object);
  if (generation_->is_condemned)
    return Loss{Loss::Blame::other, detail::make_error(MOLT_CRASHED, "its build has failed its trial")};
  code().release(object);
  return std::nullopt;
}

Result<Image> Instance::save(std::uint32_t version) const {
  if (!is_ready()) return detail::make_error(MOLT_REFUSED, "it has not started");
  if (code().save == nullptr) return detail::make_error(MOLT_REFUSED, "its module cannot save a state");
  Image image{version, {}};
  const molt_sink sink = detail::sink_to(image.state);
  if (code().save(object_, version, &sink) != MOLT_OK)
    return detail::make_error(MOLT_REFUSED, "saving its state failed: " + image.state);
  return image;
}

std::vector<detail::TaskReport> Instance::tasks() const {
  if (!is_ready() || code().tasks == nullptr) return {};
  std::string encoded;
  const molt_sink sink = detail::sink_to(encoded);
  code().tasks(object_, &sink);
  try {
    return encoded.empty() ? std::vector<detail::TaskReport>()
                           : detail::decode<std::vector<detail::TaskReport>>(encoded);
  } catch (const Error& error) {
    return {{.handler = {}, .waits_on = fmt::format("(unreadable: {})", error.text()), .where = {}}};
  }
}

/// The SDK's load counts only the coroutines that own themselves. A Task that the service keeps shows in tasks() alone.
bool Instance::is_idle() const { return load_.tasks == 0 && tasks().empty(); }

Instance::Signaller Instance::signaller() const noexcept {
  return is_ready() ? Signaller{object_, code().signal} : Signaller();
}

}  // namespace molt::host
