#pragma once

#include <string>

namespace molt::host::cluster {

/// A NATS `.creds` file: a user's JWT, and the key that proves it.
class Credentials {
 public:
  /// Throws if the file cannot be read, or does not hold both.
  explicit Credentials(const std::string& file);

  [[nodiscard]] const std::string& jwt() const noexcept { return jwt_; }
  /// The signature of a server's nonce, in base64.
  [[nodiscard]] std::string sign(std::string_view nonce) const;

 private:
  std::string jwt_;
  std::string private_key_;
};

}  // namespace molt::host::cluster
