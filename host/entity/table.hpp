#pragma once

#include "core/extension.hpp"

namespace molt::host::entity {

/// The extension of entity_abi.h. It has no state, since each entity is found through its service.
class Table final : public Extension {
 public:
  [[nodiscard]] std::string_view name() const override;
  [[nodiscard]] const void* table(std::uint32_t revision) const override;
};

}  // namespace molt::host::entity
